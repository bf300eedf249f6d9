import { CaseSensitive, FilePlus, FolderPlus, Regex, Search } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Checkout } from "@/projects/checkout";
import { InCheckout } from "@/projects/InCheckout";
import type { RowListHandle } from "@/projects/RowList";
import { useCommands } from "@/shell/commands";
import { type PanelProps, usePanel } from "@/shell/panel";
import { IconButton } from "@/ui/Button";
import { Input } from "@/ui/Field";
import { Segments } from "@/ui/Segments";
import { createEntry } from "./changing";
import "./Files.css";
import { ByContent, ByName } from "./Found";
import { Tree } from "./Tree";
import { Unsaved } from "./Unsaved";
import { useFolders } from "./useFolders";

export default function Files({ params }: PanelProps) {
  return (
    <InCheckout params={params} what="its files">
      {(checkout, picker) => <Browser checkout={checkout} picker={picker} reveal={params.reveal} />}
    </InCheckout>
  );
}

function Browser({ checkout, picker, reveal }: { checkout: Checkout; picker: ReactNode; reveal?: string }) {
  const { setParams } = usePanel();
  const folders = useFolders(checkout);
  const [query, setQuery] = useState("");
  const [by, setBy] = useState<"name" | "content">("name");
  const [how, setHow] = useState({ regex: false, matchCase: false });
  const field = useRef<HTMLInputElement>(null);
  const list = useRef<RowListHandle>(null);

  function find(kind: typeof by) {
    setBy(kind);
    field.current?.focus();
    field.current?.select();
  }
  const create = (folder: boolean) => () => createEntry(checkout, "", folder, folders.reveal);
  const group = "Files";
  useCommands([
    { title: "Find a file by name", group, icon: Search, shortcut: "Mod+P", run: () => find("name") },
    { title: "Find text in the files", group, icon: Search, shortcut: "Mod+Shift+F", run: () => find("content") },
    { title: "New file…", group, icon: FilePlus, run: create(false) },
    { title: "New folder…", group, icon: FolderPlus, run: create(true) },
  ]);
  const toggle = (option: keyof typeof how) => ({
    "aria-pressed": how[option],
    onClick: () => setHow({ ...how, [option]: !how[option] }),
  });
  function showFolder(path: string) {
    folders.reveal(path);
    setQuery("");
  }
  useEffect(() => {
    if (!reveal) return;
    showFolder(reveal);
    setParams({ reveal: undefined });
  }, [reveal]);

  return (
    <>
      <div className="row tool-bar">
        {picker}
        <span className="row end">
          <IconButton icon={FilePlus} label="New file" onClick={create(false)} />
          <IconButton icon={FolderPlus} label="New folder" onClick={create(true)} />
        </span>
      </div>
      <search className="row files-search">
        <Input
          ref={field}
          type="search"
          aria-label="Find in the project"
          placeholder={by === "name" ? "Find by name" : "Find by content"}
          value={query}
          onChange={(event) => setQuery(event.target.value)}
          onKeyDown={(event) => ["ArrowDown", "ArrowUp", "Enter"].includes(event.key) && list.current?.press(event)}
        />
        {by === "content" && <IconButton icon={CaseSensitive} label="Match case" {...toggle("matchCase")} />}
        {by === "content" && <IconButton icon={Regex} label="Regular expression" {...toggle("regex")} />}
        <Segments label="Find by" value={by} choices={{ name: "Name", content: "Content" }} onChange={find} />
      </search>
      {!query.trim() ? (
        <Tree list={list} checkout={checkout} folders={folders} />
      ) : by === "name" ? (
        <ByName list={list} checkout={checkout} query={query.trim()} onFolder={showFolder} />
      ) : (
        <ByContent list={list} checkout={checkout} query={query} {...how} />
      )}
      <Unsaved checkout={checkout} />
    </>
  );
}
