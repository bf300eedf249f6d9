import type { Host } from "@proto/host_pb";
import { CornerLeftUp, Folder, FolderGit2 } from "lucide-react";
import { type KeyboardEvent, useId, useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useProjectNames } from "@/data/projectNames";
import { projects, useTable } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { shortPath } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Field, Input } from "@/ui/Field";
import "./FolderPicker.css";

const PROJECTS_SHOWN = 6;
const FOLDERS_SHOWN = 200;

interface Props {
  host: Host;
  value: string;
  onChange: (path: string) => void;
}

/** A path to type, over the folders that could complete it. */
export function FolderPicker({ host, value, onChange }: Props) {
  const listId = useId();
  const [marked, setMarked] = useState(-1);
  const cut = value.lastIndexOf("/") + 1;
  const [path, begun] = value === "~" ? ["~", ""] : [value.slice(0, cut), value.slice(cut).toLowerCase()];
  const request = { hostId: host.id, path, includeHidden: begun.startsWith(".") };
  const listing = useRequest(JSON.stringify(request), (signal) =>
    allPages((page) => hub.files.listFolders({ ...request, ...page }, { signal })),
  );
  const parent = begun ? "" : listing.value?.[0].parent;
  const options = [
    ...(parent ? [{ name: "Up one folder", path: parent, icon: CornerLeftUp }] : []),
    ...(listing.value ?? [])
      .flatMap((page) => page.folders)
      .filter((folder) => folder.name.toLowerCase().includes(begun))
      .slice(0, FOLDERS_SHOWN)
      .map((folder) => ({ ...folder, icon: folder.repository ? FolderGit2 : Folder })),
  ];
  const names = useProjectNames();
  const known = useTable(projects)
    .rows.flatMap(({ id, checkouts }) =>
      checkouts.flatMap((at) => (at.hostId === host.id ? { name: names.get(id), ...at } : [])),
    )
    .slice(-PROJECTS_SHOWN)
    .reverse();

  function change(text: string) {
    setMarked(-1);
    onChange(text);
  }
  const enter = (folder: string) => change(`${shortPath(folder, { home: host.homeFolder }).replace(/\/$/, "")}/`);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = event.key === "Enter" && options[marked];
    if (event.nativeEvent.isComposing || !(step || chosen)) return;
    event.preventDefault();
    if (chosen) return enter(chosen.path);
    const next = Math.max(-1, Math.min(marked + (step ?? 0), options.length - 1));
    setMarked(next);
    document.getElementById(`${listId}-${next}`)?.scrollIntoView({ block: "nearest" });
  }

  return (
    <div className="folder-picker">
      <Field label="Folder">
        <Input
          className="mono"
          role="combobox"
          aria-expanded={options.length > 0}
          aria-controls={listId}
          aria-activedescendant={options[marked] && `${listId}-${marked}`}
          autoCapitalize="off"
          required
          value={value}
          onChange={(event) => change(event.target.value)}
          onKeyDown={onKeyDown}
        />
      </Field>
      <div className="box folder-list">
        <div id={listId} role="listbox" aria-label="Subfolders" hidden={options.length === 0}>
          {options.map(({ name, path, icon: Icon }, index) => (
            <button
              key={path}
              id={`${listId}-${index}`}
              type="button"
              role="option"
              tabIndex={-1}
              className="menu-item"
              aria-selected={index === marked}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => enter(path)}
            >
              <Icon />
              <span className="truncate">{name}</span>
            </button>
          ))}
        </div>
        {options.length === 0 && !listing.loading && <p className="muted">{listing.error ?? "No folder matches."}</p>}
      </div>
      {known.length > 0 && (
        <div className="row wrap">
          <span className="small faint">Projects</span>
          {known.map(({ name, path }) => (
            <Button key={path} variant="chip" title={path} onClick={() => enter(path)}>
              <span className="truncate">{name}</span>
            </Button>
          ))}
        </div>
      )}
    </div>
  );
}
