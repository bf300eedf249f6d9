import type { Train } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { TrainFront } from "lucide-react";
import { useTable, works } from "@/data/tables";
import { Note } from "@/projects/states";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { MergeTogetherButton, useMergeable } from "./open";
import { headingOf, outcomeOf, trainOf } from "./outcome";
import { ProgressDialog } from "./Progress";
import { useMembers } from "./useMembers";

const NAMED = 3;

export const showTrain = (train: Train) => showDialog(<ProgressDialog train={train} />);

/** For a view whose bar has no room for the button. */
export function OfferNote({ projectId }: { projectId?: string }) {
  const count = useMergeable(projectId).length;
  if (count === 0) return null;
  return (
    <Note icon={TrainFront} tone="purple" actions={<MergeTogetherButton projectId={projectId} />}>
      {count} are ready, and can be checked and merged in one go.
    </Note>
  );
}

/** A strip for each train that is under way, or has left somebody behind. */
export function TrainNotes({ projectId }: { projectId?: string }) {
  const inProject = useTable(works).rows.filter((work) => !projectId || work.projectId === projectId);
  const trains = new Map(inProject.flatMap((work) => trainOf(work) ?? []).map((train) => [train.id, train]));
  return [...trains.values()].map((train) => <Strip key={train.id} train={train} />);
}

/** That of one worktree's train. */
export function TrainNote({ work }: { work: Work }) {
  const train = trainOf(work);
  return train && <Strip key={train.id} train={train} />;
}

function Strip({ train }: { train: Train }) {
  const { members } = useMembers(train);
  if (!members) return null;
  const underWay = members.some((work) => outcomeOf(train, work) === "aboard");
  const behind = members.filter((work) => ["at fault", "left"].includes(outcomeOf(train, work)));
  const titles = behind.slice(0, NAMED).map(({ title, branch }) => title || branch);
  const more = behind.length > NAMED ? ` and ${behind.length - NAMED} more` : "";
  return (
    <Note
      icon={TrainFront}
      tone={underWay ? "cyan" : "orange"}
      actions={<Button onClick={() => showTrain(train)}>Show the train</Button>}
    >
      {headingOf(train, members)}.{behind.length > 0 && ` Left behind: ${titles.join(", ")}${more}.`}
    </Note>
  );
}
