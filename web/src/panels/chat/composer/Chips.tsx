import type { ContextUse } from "@proto/common_pb";
import type { ApprovalMode, Session } from "@proto/session_pb";
import { GitBranch, ShieldCheck, SquareKanban } from "lucide-react";
import { memo, useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { compact } from "@/lib/format";
import { APPROVAL_MODES } from "@/sessions/grants";
import { costOf } from "@/sessions/status";
import { openPanel } from "@/shell/dock";
import { usePanel } from "@/shell/panel";
import { panelKind } from "@/shell/registry";
import { Button } from "@/ui/Button";
import { ChoiceChip, Menu, MenuItem, MenuLabel } from "@/ui/Menu";
import { reportFailure } from "@/ui/Toasts";
import { useChat } from "../context";

const NEARLY_FULL = 85;

export const Chips = memo(({ session }: { session: Session }) => {
  const update = (change: { settings?: Record<string, string>; approvalMode?: ApprovalMode }) =>
    reportFailure(hub.sessions.updateSession({ sessionId: session.id, ...change }));
  return (
    <>
      <ModelChip session={session} onChange={(model) => update({ settings: { model } })} />
      {session.settings
        .filter(({ id, choices }) => id !== "model" && choices.length > 1)
        .map(({ id, name, value, choices }) => (
          <ChoiceChip
            key={id}
            label={name || id}
            value={value}
            choices={choices}
            onChange={(next) => update({ settings: { [id]: next } })}
          />
        ))}
      <ChoiceChip
        label="Approvals"
        icon={ShieldCheck}
        value={`${session.approvalMode}`}
        choices={APPROVAL_MODES}
        onChange={(mode) => update({ approvalMode: Number(mode) })}
      />
      {session.taskId ? (
        <Button variant="chip" icon={SquareKanban} onClick={() => openPanel("card", { task: session.taskId })}>
          Its card
        </Button>
      ) : (
        !session.worktreeId && <BranchChip session={session} />
      )}
      {session.context && <ContextChip context={session.context} cost={costOf(session)} />}
    </>
  );
});

/** Until the harness has started and listed its models, the host is asked for them. */
function ModelChip({ session, onChange }: { session: Session; onChange: (model: string) => void }) {
  const { hostId, harness, model, settings } = session;
  const [opened, setOpened] = useState(false);
  const listed = settings.find(({ id }) => id === "model")?.choices ?? [];
  const asked = useRequest(opened && listed.length === 0 ? harness : null, (signal) =>
    hub.discovery.listModels({ hostId, harness, pageSize: 1000 }, { signal }),
  );
  return (
    <ChoiceChip
      label="Model"
      value={model}
      choices={listed.length > 0 ? listed : (asked.value?.models ?? [])}
      placeholder={asked.loading ? "Asking the harness…" : (asked.error ?? "This harness lists no models")}
      onOpen={() => setOpened(true)}
      onChange={onChange}
    />
  );
}

function BranchChip({ session }: { session: Session }) {
  const { hostId, folder, hostOnline } = useChat();
  const { active } = usePanel();
  const { value, reload } = useRequest(hostOnline ? folder : null, (signal) =>
    hub.git.getGitStatus({ hostId, root: folder, branchOnly: true }, { signal }),
  );
  useEffect(reload, [session.activeTurnId, active]);
  if (!value) return null;
  const name = value.branch || value.head.slice(0, 8);
  return (
    <Button
      variant="chip"
      icon={GitBranch}
      aria-label={`Branch: ${name}`}
      title="Open Git"
      onClick={() => openPanel("git", { session: session.id })}
    >
      <span className="truncate">{name}</span>
    </Button>
  );
}

function ContextChip({ context: { used, size, estimated }, cost }: { context: ContextUse; cost: string }) {
  const share = size && Math.round((100 * used) / size);
  const tokens = `${estimated ? "About " : ""}${compact(used)}${size ? ` of ${compact(size)}` : ""} tokens`;
  const chip = (
    <Button variant="chip" className={share >= NEARLY_FULL ? "orange" : ""}>
      {estimated && "~"}
      {size ? `${share}%` : compact(used)} context
    </Button>
  );
  const panels = ["context", "trajectory"].flatMap((name) => panelKind(name) ?? []);
  return (
    <Menu side="top" trigger={chip}>
      <MenuLabel>
        {tokens}
        {cost && `, ${cost} so far`}
      </MenuLabel>
      {panels.map(({ name, title, icon }) => (
        <MenuItem key={name} icon={icon} onSelect={() => openPanel(name)}>
          {title}
        </MenuItem>
      ))}
    </Menu>
  );
}
