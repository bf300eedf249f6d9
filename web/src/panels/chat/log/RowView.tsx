import { type Item, Speaker } from "@proto/item_pb";
import type { Turn } from "@proto/turn_pb";
import { CircleStop } from "lucide-react";
import { type CSSProperties, memo } from "react";
import { PlanCard } from "@/sessions/Plan";
import { onDemand } from "@/shell/onDemand";
import { ErrorBoundary } from "@/ui/ErrorBoundary";
import type { Folding } from "../Fold";
import { BodyText } from "../ToolDetail";
import { CheckpointRow } from "./CheckpointRow";
import { asMarkdown, asOutput, ItemText } from "./ItemText";
import { AgentMessage, ThoughtRow, UserMessage } from "./Messages";
import { NoticeRow } from "./NoticeRow";
import type { Row, Use } from "./rows";
import { SettledApproval } from "./SettledApproval";
import { RunRow, SubagentRow, ToolRow } from "./ToolRows";

const FailedJobCard = onDemand(() => import("./FailedJobCard"));
const RewoundCard = onDemand(() => import("../rewind/RewoundCard"));
const ApprovalCard = onDemand(() => import("../approvals/ApprovalCard"));

interface RowProps {
  row: Row;
  first: boolean;
  marked: boolean;
  turn?: Turn;
  onToggle: (row: Row) => void;
}

/** Rows are arranged afresh on each change, but most of them are then made of the same things. */
function same({ row: a, ...before }: RowProps, { row: b, ...after }: RowProps): boolean {
  const alike = (x: object, y: object) => Object.entries(x).every(([key, value]) => Reflect.get(y, key) === value);
  return alike(before, after) && alike(a, b);
}

export const RowView = memo(({ row, first, marked, turn, onToggle }: RowProps) => {
  const folding = { open: "open" in row && row.open, onToggle: () => onToggle(row) };
  return (
    <div
      className="chat-row"
      data-first={first || undefined}
      aria-current={marked || undefined}
      style={{ "--depth": row.depth } as CSSProperties}
    >
      <ErrorBoundary>{drawRow(row, folding, turn)}</ErrorBoundary>
    </div>
  );
}, same);

function drawRow(row: Row, folding: Folding, turn?: Turn) {
  switch (row.type) {
    case "item":
      return drawItem(row, folding, row.depth === 0 ? turn : undefined);
    case "run":
      return <RunRow uses={row.uses} {...folding} />;
    case "subagent":
      return <SubagentRow item={row.item} steps={row.steps} latest={row.latest} {...folding} />;
    case "task":
      return (
        <div className="chat-block chat-prose">
          <p className="small faint">Task</p>
          <BodyText body={row.item.kind.case === "subagent" ? row.item.kind.value.prompt : undefined} />
        </div>
      );
    case "report":
      return (
        <div className="chat-block">
          <p className="small faint">Report</p>
          <ItemText item={row.item} draw={asMarkdown} />
        </div>
      );
    case "asking":
      return <ApprovalCard approval={row.approval} asker={row.asker} next={row.next} />;
    case "rewound":
      return <RewoundCard rewind={row.rewind} />;
    case "stopped":
      return (
        <p className="row chat-line faint">
          <CircleStop /> Stopped
        </p>
      );
  }
}

function drawItem({ item, approval }: Use, folding: Folding, turn?: Turn) {
  const { kind } = item;
  switch (kind.case) {
    case "message":
      if (kind.value.speaker !== Speaker.USER) return <AgentMessage item={item} />;
      return <UserMessage item={item} message={kind.value} turn={turn} />;
    case "thought":
      return <ThoughtRow item={item} {...folding} />;
    case "toolCall":
      return <ToolRow item={item} tool={kind.value} approval={approval} {...folding} />;
    case "plan":
      return <PlanCard plan={kind.value} />;
    case "approval":
      return <SettledApproval item={item} approval={kind.value} {...folding} />;
    case "notice":
      if (kind.value.failedJob)
        return <FailedJobCard item={item} title={kind.value.title} failed={kind.value.failedJob} />;
      return <NoticeRow item={item} notice={kind.value} turn={turn} {...folding} />;
    case "checkpoint":
      return <CheckpointRow checkpoint={kind.value} {...folding} />;
    default:
      return <PlainRow item={item} />;
  }
}

function PlainRow({ item }: { item: Item }) {
  return (
    <div className="chat-block muted">
      <p className="small faint">An entry of a kind that this page does not know</p>
      <ItemText item={item} draw={asOutput} />
    </div>
  );
}
