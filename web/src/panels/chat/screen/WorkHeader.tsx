import type { Session } from "@proto/session_pb";
import { PanelRight } from "lucide-react";
import { useOpinionCommands } from "@/opinions/asking";
import { SandboxPill } from "@/sandbox/SandboxPill";
import { useStackCommands } from "@/stacks/commands";
import { StackNote } from "@/stacks/StackNote";
import { useTrainCommand } from "@/trains/open";
import { TrainNote } from "@/trains/TrainNotes";
import { IconButton } from "@/ui/Button";
import { Notes } from "@/work/Notes";
import { Strip } from "@/work/Strip";
import { useWork } from "@/work/useWork";
import { Whereabouts } from "@/work/Whereabouts";
import { StepButton, WorkActions } from "@/work/WorkActions";
import { useChat } from "../context";
import type { Arrangement } from "./views";

const VIEW_OF_STAGE = {
  files: "changes",
  checks: "checks",
  opinion: "changes",
  pull: "checks",
  merge: "changes",
} as const;

interface Props {
  session: Session;
  arrangement: Arrangement;
}

export default function WorkHeader({ session, arrangement: { view, wide, show } }: Props) {
  const { worktreeId, sessionId, operator } = useChat();
  const { work, error } = useWork(worktreeId);
  const together = useTrainCommand(work);
  const reviewing = [useOpinionCommands(work), together ?? [], useStackCommands(work)].flat();
  const pill = <SandboxPill session={session} />;
  if (!work) {
    return (
      <p className={`row work-header ${error ? "red" : "faint"}`}>
        {error || "Loading its worktree…"} {pill}
      </p>
    );
  }
  return (
    <section aria-label="Worktree">
      <div className="row wrap work-header">
        <Whereabouts work={work}>{pill}</Whereabouts>
        <Strip work={work} onShow={operator ? (stage) => show(VIEW_OF_STAGE[stage]) : undefined} />
        <WorkActions work={work} sessionId={sessionId} reviewing={reviewing} />
        {operator && wide && (
          <IconButton
            icon={PanelRight}
            label="Views beside the chat"
            aria-pressed={!!view}
            onClick={() => show(view ? "chat" : "changes")}
          />
        )}
      </div>
      <Notes work={work} brief onDetails={operator && view !== "checks" ? () => show("checks") : undefined} />
      <StackNote work={work} actions={together && <StepButton step={together} />} />
      <TrainNote work={work} />
    </section>
  );
}
