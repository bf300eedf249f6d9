/** What an operator can do about a worktree's place in a stack. */

import type { Work } from "@proto/work_pb";
import { Layers, Layers2 } from "lucide-react";
import { hub } from "@/api/hub";
import { startOnTop } from "@/board/onTop";
import { useTable, works } from "@/data/tables";
import { StackField, stackable } from "@/sessions/StackField";
import type { Command } from "@/shell/commands";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { textOf } from "@/ui/Field";
import { type Offer, ofWorktree } from "@/work/offers";
import { AT_REST, ENDED } from "@/work/words";
import { aboveOf } from "./order";

/** Those that it could be moved onto without making a circle. */
function basesFor(work: Work, all: Work[]): Work[] {
  const barred = [work.id, work.stack?.belowId, ...aboveOf(work, all).map(({ id }) => id)];
  return stackable(all, work.projectId).filter(({ id }) => !barred.includes(id));
}

function RestackDialog({ work }: { work: Work }) {
  const bases = basesFor(work, useTable(works).rows);
  return (
    <FormDialog
      title="Put it on top of another"
      description="Its own commits are made again there, and checked again. A conflict changes nothing."
      action="Restack"
      disabled={bases.length === 0}
      onSubmit={(form) => hub.work.updateWork({ worktreeId: work.id, stackOn: textOf(form, "below") })}
    >
      <StackField bases={bases} required />
    </FormDialog>
  );
}

function TakeOffDialog({ work: { id: worktreeId, stack, target } }: { work: Work }) {
  const below = stack?.belowTitle || stack?.belowBranch;
  return (
    <FormDialog
      title={`Take it off ${below}?`}
      description={`Its own commits are made again on ${target}, and checked again. A conflict changes nothing.`}
      action="Take it off"
      onSubmit={(form) => hub.work.updateWork({ worktreeId, stackOn: "", keepBelow: form.has("keep") })}
    >
      {stack?.belowGone && (
        <label className="row">
          <input type="checkbox" name="keep" />
          Keep that one's work as part of this instead, for you to check and review
        </label>
      )}
    </FormDialog>
  );
}

export function takeOff(work: Work): Offer {
  return { title: "Take it off the stack…", icon: Layers2, run: () => showDialog(<TakeOffDialog work={work} />) };
}

export function useStackCommands(work: Work | undefined): Command[] {
  const all = useTable(works).rows;
  if (!work || ENDED.includes(work.state)) return [];
  const still = AT_REST.includes(work.state) && !work.agentBusy;
  return ofWorktree([
    ...startOnTop(work),
    still &&
      basesFor(work, all).length > 0 && {
        title: "Put it on top of another…",
        icon: Layers,
        run: () => showDialog(<RestackDialog work={work} />),
      },
    still && work.stack && !work.stack.leaving && takeOff(work),
  ]);
}
