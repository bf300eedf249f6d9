/** Making, renaming and trashing a project's files. */

import type { FileEntry } from "@proto/file_pb";
import { FilePlus, FolderPlus, Pencil, SquareTerminal, Trash2 } from "lucide-react";
import { hub } from "@/api/hub";
import { isWithin, nameOf, parentOf, pathIn } from "@/lib/paths";
import type { Checkout } from "@/projects/checkout";
import { carryDrafts } from "@/projects/drafts";
import { LAST_LINE, openEditor } from "@/projects/open";
import { changingFiles } from "@/projects/useLive";
import type { Command } from "@/shell/commands";
import { contentOf, openPanel, setParams, useDock } from "@/shell/dock";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";

type Reveal = (folder: string) => void;

/** The tabs that show this path or anything under it. */
function tabsOn({ hostId, root }: Checkout, path: string) {
  return (useDock.getState().api?.panels ?? []).filter((panel) => {
    const { params } = contentOf(panel);
    return params.host === hostId && params.root === root && isWithin(path, params.path ?? "");
  });
}

export function createEntry(checkout: Checkout, parent: string, folder: boolean, reveal: Reveal): void {
  async function create(name: string) {
    const path = parent ? `${parent}/${name}` : name;
    await changingFiles(hub.files.createFile({ ...checkout, path, folder }));
    reveal(parentOf(path));
    if (!folder) openEditor(checkout, path, LAST_LINE);
  }
  const title = `New ${folder ? "folder" : "file"} in ${parent || nameOf(checkout.root)}`;
  showDialog(<NameDialog title={title} description="A name with / makes the folders too." onSave={create} />);
}

export function renameEntry(checkout: Checkout, path: string): void {
  async function move(typed: string) {
    const newPath = pathIn(checkout.root, checkout.root, typed) ?? typed;
    if (newPath === path) return;
    const tabs = tabsOn(checkout, path);
    const file = { ...checkout, path };
    await carryDrafts(file, newPath, () => changingFiles(hub.files.moveFile({ ...file, newPath })));
    for (const tab of tabs) setParams(tab, { path: newPath + contentOf(tab).params.path?.slice(path.length) });
  }
  showDialog(
    <NameDialog title="Rename or move" description="From the top of the project." name={path} onSave={move} />,
  );
}

export function trashEntry(checkout: Checkout, path: string): void {
  showDialog(
    <FormDialog
      title={`Move ${nameOf(path)} to the trash?`}
      description="You can take it back out of the trash on its host."
      action="Move to trash"
      danger
      onSubmit={() => changingFiles(hub.files.trashFile({ ...checkout, path }))}
    />,
  );
}

export function entryCommands(checkout: Checkout, { path, folder }: FileEntry, reveal: Reveal): Command[] {
  const here = folder ? path : parentOf(path);
  const terminal = () => openPanel("terminal", { host: checkout.hostId, folder: `${checkout.root}/${here}` });
  return [
    { title: "New file here…", icon: FilePlus, run: () => createEntry(checkout, here, false, reveal) },
    { title: "New folder here…", icon: FolderPlus, run: () => createEntry(checkout, here, true, reveal) },
    { title: "Open a terminal here", icon: SquareTerminal, run: terminal },
    { title: "Rename or move…", icon: Pencil, run: () => renameEntry(checkout, path) },
    { title: "Move to trash…", icon: Trash2, danger: true, run: () => trashEntry(checkout, path) },
  ].map((command) => ({ ...command, group: "Files", detail: path }));
}
