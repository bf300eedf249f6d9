import { type Approval, ApprovalState } from "@proto/approval_pb";
import { type ToolCall, ToolKind } from "@proto/common_pb";
import type { Item } from "@proto/item_pb";
import { Bot, PanelRight } from "lucide-react";
import { duration, plural } from "@/lib/format";
import { isUnderWay, outcomeOf, subjectOf, timeTaken, verbOf } from "@/sessions/tools";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { Ansi } from "@/text/Output";
import { IconButton } from "@/ui/Button";
import { Spinner } from "@/ui/Status";
import { Verdict } from "../approvals/Verdict";
import { useLive } from "../context";
import { Fold, type Folding } from "../Fold";
import { FileLink, ToolArguments } from "../ToolDetail";
import { asOutput, ItemText } from "./ItemText";
import { summary, toolOf, type Use } from "./rows";

const DiffCard = onDemand(() => import("../DiffCard"));

const FILE_KINDS = [ToolKind.READ, ToolKind.EDIT];
const TAIL_LINES = 4;

export function ToolRow({ item, tool, approval, ...folding }: Use & { tool: ToolCall } & Folding) {
  const outcome = outcomeOf(item, approval);
  // A change that was not made must not look like one that was, so its diff stays folded.
  const made = tool.diffs.length > 0 && !outcome && !isUnderWay(item) && item.kind.case === "toolCall";
  const [path, otherPath] = FILE_KINDS.includes(tool.kind) ? tool.paths : [];
  const subject = <code className="truncate">{subjectOf(tool)}</code>;
  const notable =
    approval && (outcome?.refused || approval.state === ApprovalState.ANSWERED || approval.answer?.grantId);
  const verdict = approval && (notable || folding.open) && <Verdict approval={approval} />;
  const diffs = tool.diffs.map((diff, index) => (
    <DiffCard key={index} diff={diff} verb={made ? verbOf(tool) : "Proposed"} />
  ));

  if (made && !tool.command?.text) {
    return (
      <div className="chat-block">
        {diffs}
        {verdict}
      </div>
    );
  }
  const linked = path && !otherPath;
  return (
    <div className="chat-line chat-tool" data-refused={outcome?.refused}>
      <Fold
        {...folding}
        label={
          <>
            <span className="chat-verb">{verbOf(tool)}</span> {!linked && subject}
          </>
        }
      >
        {linked && <FileLink path={path} />}
        <Ending item={item} approval={approval} />
      </Fold>
      {folding.open && (
        <div className="chat-detail">
          <ToolArguments tool={tool} />
          {diffs}
          {!outcome?.refused && <ItemText item={item} draw={asOutput} />}
          {!outcome && !isUnderWay(item) && item.textSize === 0 && <p className="faint">No output</p>}
        </div>
      )}
      {!folding.open && made && <div className="chat-detail">{diffs}</div>}
      {!folding.open && !outcome && isUnderWay(item) && <Tail item={item} />}
      {verdict}
    </div>
  );
}

/** The end of a running call's output. */
function Tail({ item }: { item: Item }) {
  const { text, heldSize, textSize } = useLive(item);
  if (!text || heldSize < textSize) return null;
  return (
    <pre className="chat-detail chat-tail">
      <Ansi text={text.slice(-2000).trimEnd().split("\n").slice(-TAIL_LINES).join("\n")} />
    </pre>
  );
}

function Ending({ item, approval }: { item: Item; approval?: Approval }) {
  const outcome = outcomeOf(item, approval);
  const taken = timeTaken(item, approval);
  if (outcome) return <span className={`end ${outcome.tone}`}>{outcome.text}</span>;
  if (!isUnderWay(item)) return taken >= 100 && <span className="end faint">{duration(taken)}</span>;
  return (
    <span className="row end" role="img" aria-label="Under way">
      <Spinner />
    </span>
  );
}

export function RunRow({ uses, ...folding }: { uses: Use[] } & Folding) {
  const calls = uses.filter((use) => toolOf(use).length > 0);
  const outcomes = calls.flatMap(({ item, approval }) => outcomeOf(item, approval) ?? []);
  const failed = outcomes.filter(({ tone }) => tone === "red").length;
  const grants = new Set(calls.flatMap(({ approval }) => (approval?.answer?.grantId ? approval.answer.actor : [])));
  const taken = calls.reduce((sum, { item, approval }) => sum + timeTaken(item, approval), 0);
  return (
    <div className="chat-line">
      <Fold label={<span className="truncate">{summary(calls.flatMap(toolOf))}</span>} {...folding}>
        <span className="row end">
          {failed > 0 && <span className="red">{failed} failed</span>}
          {outcomes.length > failed && <span className="orange">{outcomes.length - failed} unfinished</span>}
          {taken >= 100 && <span className="faint">{duration(taken)}</span>}
        </span>
      </Fold>
      {!folding.open && grants.size > 0 && <p className="chat-verdict">Allowed by {[...grants].join(", ")}</p>}
    </div>
  );
}

interface SubagentProps extends Folding {
  item: Item;
  steps: number;
  latest?: ToolCall;
}

export function SubagentRow({ item, steps, latest, ...folding }: SubagentProps) {
  if (item.kind.case !== "subagent") return null;
  const { name, description, background } = item.kind.value;
  return (
    <div className="chat-line">
      <Fold
        {...folding}
        label={
          <>
            <Bot className="purple" role="img" aria-label="Subagent" />
            <span className="truncate chat-strong">{description || name}</span>
          </>
        }
      >
        <span className="truncate faint">
          {[description && name, background && "in the background", steps > 0 && plural(steps, "tool call")]
            .filter(Boolean)
            .join(" · ")}
        </span>
        <IconButton
          icon={PanelRight}
          label="Open its transcript"
          onClick={() =>
            openPanel("chat", { session: item.sessionId, rewind: item.rewindId, subagent: item.id }, "right")
          }
        />
        <Ending item={item} />
      </Fold>
      {!folding.open && latest && isUnderWay(item) && (
        <p className="chat-verdict truncate">
          {verbOf(latest)} {subjectOf(latest)}
        </p>
      )}
    </div>
  );
}
