import { type Work, WorkState } from "@proto/work_pb";
import { Field, Select } from "@/ui/Field";

/** A worktree or a card that another may stand on. */
export type Base = Pick<Work, "id" | "title" | "branch">;

const WITHOUT_A_BRANCH = [WorkState.FAILED, WorkState.MERGED, WorkState.DROPPED];

export const stackable = (all: Work[], projectId?: string) =>
  all.filter((work) => work.projectId === projectId && !WITHOUT_A_BRANCH.includes(work.state));

interface Props {
  bases: Base[];
  target?: string;
  /** Standing on nothing is no choice. */
  required?: boolean;
  value?: string;
  onChange?: (id: string) => void;
}

/** The form's field "below": the id of what a worktree stands on, or nothing. */
export function StackField({ bases, target, required, ...choice }: Props) {
  const choices = bases.map(({ id, title, branch }) => ({ value: id, name: title ? `${title} (${branch})` : branch }));
  const nothing = required ? [] : [{ value: "", name: `Nothing but ${target || "its target"}` }];
  return (
    <Field label="On top of" hint="It has that one's commits, follows them as they change, and is merged after it.">
      <Select name="below" choices={[...nothing, ...choices]} {...choice} />
    </Field>
  );
}
