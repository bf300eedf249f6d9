/** Enabling, disabling, trashing and restoring, which skills and memory files share. */

import { SkillState } from "@proto/skill_pb";
import { Ellipsis, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { changingFiles } from "@/projects/useLive";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Menu, MenuItem } from "@/ui/Menu";
import { reportFailure } from "@/ui/Toasts";

interface Movable {
  harness: string;
  state: SkillState;
  sharedWith: string[];
}

const listed = (names: string[]) => new Intl.ListFormat("en-GB").format(names);

/** A copy that harnesses share is there once. */
export function inTrash<Row extends Movable & { path: string }>(rows: Row[]): Row[] {
  const trashed = rows.filter(({ state }) => state === SkillState.TRASHED);
  return trashed.filter((row) => trashed.find(({ path }) => path === row.path) === row);
}

/** The small words beside its name. */
export function Standing({ of: { harness, state, sharedWith }, about }: { of: Movable; about: string }) {
  const words = [
    state === SkillState.TRASHED && harness,
    about,
    state === SkillState.DISABLED && "disabled",
    sharedWith.length > 0 && `shared with ${listed(sharedWith)}`,
  ];
  return <span className="small faint">{words.filter(Boolean).join(" · ")}</span>;
}

interface Props {
  name: string;
  of: Movable;
  move: (state: SkillState) => Promise<unknown>;
  /** More items for its menu. */
  children?: ReactNode;
}

export function MoveButtons({ name, of: { harness, state, sharedWith }, move, children }: Props) {
  const moving = (verb: string, to: SkillState) => () => {
    const work = () => changingFiles(move(to));
    if (sharedWith.length === 0) return reportFailure(work());
    showDialog(
      <FormDialog
        title={`${verb} ${name} for ${listed([harness, ...sharedWith])}?`}
        description="They read the same copy, so this holds for all of them."
        action={`${verb} for all`}
        onSubmit={work}
      />,
    );
  };
  if (state === SkillState.TRASHED) return <Button onClick={moving("Restore", SkillState.ENABLED)}>Restore</Button>;
  const enabled = state === SkillState.ENABLED;
  const verb = enabled ? "Disable" : "Enable";
  return (
    <>
      <Button onClick={moving(verb, enabled ? SkillState.DISABLED : SkillState.ENABLED)}>{verb}</Button>
      <Menu align="end" trigger={<IconButton icon={Ellipsis} label={`Actions for ${name}`} />}>
        {children}
        <MenuItem icon={Trash2} danger onSelect={moving("Trash", SkillState.TRASHED)}>
          Move to trash
        </MenuItem>
      </Menu>
    </>
  );
}
