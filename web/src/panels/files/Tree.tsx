import type { FileEntry } from "@proto/file_pb";
import { ChevronRight, Ellipsis, File, FileSymlink, FolderOpen } from "lucide-react";
import { type KeyboardEvent, type MouseEvent, type RefObject, useState } from "react";
import { parentOf } from "@/lib/paths";
import type { Checkout } from "@/projects/checkout";
import { openEditor } from "@/projects/open";
import { RowList, type RowListHandle } from "@/projects/RowList";
import { Unread } from "@/projects/states";
import { CommandItems } from "@/shell/CommandItems";
import { useCommands } from "@/shell/commands";
import { Menu } from "@/ui/Menu";
import { Empty } from "@/ui/Status";
import { entryCommands, renameEntry, trashEntry } from "./changing";
import type { Folders, TreeRow } from "./useFolders";

const INDENT_PX = 14;

interface Props {
  list: RefObject<RowListHandle | null>;
  checkout: Checkout;
  folders: Folders;
}

export function Tree({ list, checkout, folders: { live, rows, setOpen, reveal } }: Props) {
  const [selected, setSelected] = useState("");
  const [menu, setMenu] = useState<{ entry: FileEntry; left: number; top: number }>();
  const chosen = rows.find((row) => row.entry.path === selected)?.entry;
  useCommands(chosen ? entryCommands(checkout, chosen, reveal) : []);

  function showMenu(event: MouseEvent, entry: FileEntry) {
    event.preventDefault();
    event.stopPropagation();
    list.current?.select(entry.path);
    const origin = event.currentTarget.closest(".tool")?.getBoundingClientRect() ?? { left: 0, top: 0 };
    setMenu({ entry, left: event.clientX - origin.left, top: event.clientY - origin.top });
  }
  function onKey(event: KeyboardEvent, { entry, open }: TreeRow) {
    const action = {
      ArrowRight: () => entry.folder && setOpen(entry.path, true),
      ArrowLeft: () =>
        open ? setOpen(entry.path, false) : parentOf(entry.path) && list.current?.select(parentOf(entry.path)),
      F2: () => renameEntry(checkout, entry.path),
      Delete: () => trashEntry(checkout, entry.path),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  if (!live.value) return <Unread what="the files" live={live} />;
  if (rows.length === 0) return <Empty icon={FolderOpen} title="This folder is empty" />;
  return (
    <>
      <RowList
        ref={list}
        label="Files"
        tree
        rows={rows}
        keyOf={(row) => row.entry.path}
        attributes={({ entry, depth, open }) => ({
          "aria-level": depth + 1,
          "aria-expanded": entry.folder ? open : undefined,
          style: { paddingLeft: 8 + depth * INDENT_PX },
          onContextMenu: (event) => showMenu(event, entry),
        })}
        draw={({ entry, error }) => (
          <>
            {entry.folder ? <ChevronRight className="files-fold" /> : entry.linkTarget ? <FileSymlink /> : <File />}
            <span className={`truncate ${entry.ignored ? "faint" : ""}`}>{entry.name}</span>
            {entry.linkTarget && <span className="truncate small faint files-aside">→ {entry.linkTarget}</span>}
            {error && <span className="truncate small red files-aside">{error}</span>}
            <span className="end files-more" title="Actions" aria-hidden onClick={(event) => showMenu(event, entry)}>
              <Ellipsis />
            </span>
          </>
        )}
        onSelect={(row) => setSelected(row.entry.path)}
        onOpen={({ entry, open }) => (entry.folder ? setOpen(entry.path, !open) : openEditor(checkout, entry.path))}
        onKey={onKey}
      />
      {menu && (
        <Menu
          open
          onOpenChange={() => setMenu(undefined)}
          trigger={
            <button
              type="button"
              aria-label="Actions"
              style={{ position: "absolute", left: menu.left, top: menu.top }}
            />
          }
        >
          <CommandItems commands={entryCommands(checkout, menu.entry, reveal)} />
        </Menu>
      )}
    </>
  );
}
