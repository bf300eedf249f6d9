/** The fields of a new chat that say where it works. */

import type { Work } from "@proto/work_pb";
import { Folder, GitBranch, GitBranchPlus } from "lucide-react";
import { useId } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { Field, FieldRow, Input, RadioCards, Select, textOf } from "@/ui/Field";
import { atWorkIn, type PlaceKind, type Repository } from "./chatPlace";
import { titleOf } from "./status";

const PLACES = {
  checkout: { name: "The checkout", icon: Folder },
  new: { name: "A new worktree", icon: GitBranchPlus },
  shared: { name: "An open worktree", icon: GitBranch },
};
const BRANCHES_OFFERED = 300;

interface ChoiceProps {
  repository: Repository;
  offered: PlaceKind[];
  value: PlaceKind;
  onChange: (place: PlaceKind) => void;
}

export function PlaceChoice({ repository, offered, value, onChange }: ChoiceProps) {
  const other = offered.includes("checkout") ? atWorkIn(repository) : undefined;
  const cards = offered.map((place) => {
    const { name, icon: Icon } = PLACES[place];
    const content = (
      <>
        <Icon className="muted" />
        {name}
      </>
    );
    return { value: place, content };
  });
  return (
    <div>
      <RadioCards legend="Works in" value={value} cards={cards} onChange={(place) => onChange(place as PlaceKind)} />
      {other && value !== "shared" && (
        <p className={`field-hint ${value === "checkout" ? "orange" : ""}`}>
          “{titleOf(other)}” is at work in the checkout.{" "}
          {value === "checkout" ? "The two will change the same files." : "A worktree keeps the two apart."}
        </p>
      )}
      {value === "new" && repository.problem && <p className="field-hint orange">{repository.problem}</p>}
    </div>
  );
}

interface NewProps {
  repository: Repository;
  /** It stands on another, which gives its start and its target. */
  stacked?: boolean;
}

/** Read them with `newWorktreeOf`. */
export function NewWorktreeFields({ repository: { hostId, root, target }, stacked }: NewProps) {
  const list = useId();
  const { value } = useRequest(`${hostId}:${root}`, (signal) =>
    hub.git.listBranches({ hostId, root, pageSize: BRANCHES_OFFERED }, { signal }),
  );
  const ref = { list, className: "mono", autoCapitalize: "off" };
  return (
    <>
      <Field label="Title" hint="Its branch is named from this, or else from your first prompt">
        <Input name="title" spellCheck placeholder="What it is for" />
      </Field>
      <FieldRow>
        <Field label="Branch" hint="A new one, or one to go on with">
          <Input name="branch" placeholder="From the title" {...ref} />
        </Field>
        {!stacked && (
          <>
            {" "}
            <Field label="Start from" hint="A branch, a commit or #12">
              <Input name="start" placeholder="The target" {...ref} />
            </Field>
            <Field label="Merge into" hint="Its target">
              <Input name="target" placeholder={target} required={!target} {...ref} />
            </Field>
          </>
        )}
      </FieldRow>
      <datalist id={list}>
        {value?.branches.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export function newWorktreeOf(form: FormData) {
  return { branch: textOf(form, "branch"), startPoint: textOf(form, "start"), target: textOf(form, "target") };
}

interface SharedProps {
  open: Work[];
  value?: Work;
  onChange: (id: string) => void;
}

export function SharedWorktreeField({ open, value, onChange }: SharedProps) {
  const choices = open.map(({ id, title, branch }) => ({ value: id, name: `${title} (${branch})` }));
  return (
    <Field label="Worktree" hint="Its chats see each other's changes, which are merged together.">
      <Select value={value?.id} choices={choices} onChange={onChange} />
    </Field>
  );
}
