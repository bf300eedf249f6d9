import { CloudOff, FileQuestionMark, FileText, Lock, Save, TriangleAlert, Undo2 } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { hosts, useRow } from "@/data/tables";
import { useMutation } from "@/data/useMutation";
import { absenceOf } from "@/hosts/state";
import { byteSize } from "@/lib/format";
import { nameOf, parentOf } from "@/projects/paths";
import { Note, OnHost, Unread } from "@/projects/states";
import { changingFiles, useLive } from "@/projects/useLive";
import { useCommands } from "@/shell/commands";
import { type PanelProps, usePanel, useTab } from "@/shell/panel";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Segments } from "@/ui/Segments";
import { Empty } from "@/ui/Status";
import { Code } from "./Code";
import { Conflict } from "./Conflict";
import { type FileAddress, type OnDisk, readFile } from "./disk";
import "./Editor.css";
import { OpenElsewhere } from "./OpenElsewhere";
import { hasPreview, Preview } from "./Preview";
import { useDraft } from "./useDraft";

export default function Editor({ params: { host: hostId, root, path, line } }: PanelProps<"host" | "root" | "path">) {
  if (!path) return <Empty icon={FileText} title="No file is chosen" />;
  return <OpenFile key={`${hostId}:${root}/${path}`} file={{ hostId, root, path }} line={Number(line) || undefined} />;
}

/** What the disk holds, as far as is known: the last read, or a save that is newer than it. */
function useDisk(file: FileAddress) {
  const live = useLive<OnDisk>(file.hostId, "file", (signal, last) => readFile(file, signal, last));
  const [saved, setSaved] = useState<{ disk: OnDisk; after?: OnDisk }>();
  const latest = useRef(live.value);
  latest.current = live.value;
  const disk = saved && saved.after === live.value ? saved.disk : live.value;
  return { live, disk, setDisk: (disk: OnDisk) => setSaved({ disk, after: latest.current }) };
}

function OpenFile({ file, line }: { file: FileAddress; line?: number }) {
  const { setParams } = usePanel();
  const host = useRow(hosts, file.hostId);
  const { live, disk, setDisk } = useDisk(file);
  const [draft, setDraft] = useDraft(file);
  const saving = useMutation();
  const [view, setView] = useState<"preview" | "code">(draft ? "code" : "preview");
  const text = draft?.text ?? disk?.text;
  const typed = useRef(text);
  typed.current = text;
  const gone = live.reason === "NOT_FOUND";
  useEffect(() => {
    if (line) setView("code");
  }, [line]);

  async function write(text: string, baseDigest: string) {
    const { facts } = await changingFiles(hub.files.writeFile({ ...file, text, baseDigest }));
    if (!facts) return;
    setDisk({ facts, text, content: new Blob([text], { type: facts.mediaType }) });
    const now = typed.current ?? text;
    setDraft(now === text ? undefined : { text: now, baseDigest: facts.digest });
  }
  const compare = (mine: string) =>
    showDialog(
      <Conflict file={file} mine={mine} onOverwrite={(digest) => write(mine, digest)} onDiscard={() => setDraft()} />,
    );
  function save() {
    if (text === undefined || !(draft || gone) || saving.busy) return;
    void saving.run(() =>
      write(text, gone ? "" : (draft?.baseDigest ?? "")).catch((error) => {
        if (reasonOf(error) !== "FILE_CHANGED") throw error;
        compare(text);
      }),
    );
  }
  function discard() {
    const title = `Discard your changes to ${nameOf(file.path)}?`;
    showDialog(<FormDialog title={title} action="Discard" danger onSubmit={async () => setDraft()} />);
  }
  function edit(next: string) {
    const baseDigest = draft?.baseDigest ?? disk?.facts.digest ?? "";
    setDraft(next === disk?.text && !saving.busy ? undefined : { text: next, baseDigest });
  }

  useTab({
    title: nameOf(file.path),
    dirty: !!draft,
    closeGuard: draft && "Its changes are not saved. This browser keeps them until you open the file again.",
  });
  useCommands([
    { title: "Save this file", group: "Editor", icon: Save, shortcut: "Mod+S", run: save },
    ...(draft ? [{ title: "Discard the changes…", group: "Editor", icon: Undo2, run: discard }] : []),
  ]);

  if (!disk && !draft) {
    return (
      <OnHost hostId={file.hostId} what="this file">
        <Unread what="this file" live={live} />
      </OnHost>
    );
  }
  const readOnly = disk?.facts.readOnlyReason;
  const previewed = disk && hasPreview(file.path, disk) ? disk : undefined;
  const stale = draft && disk && !gone && !saving.busy && draft.baseDigest !== disk.facts.digest;
  const problem = saving.error || (gone ? "This file is no longer on disk. Saving makes it again." : live.error);
  return (
    <div className="tool">
      <div className="row tool-bar">
        <span className="truncate editor-path" title={`${file.root}/${file.path}`}>
          <span className="muted">{[nameOf(file.root), parentOf(file.path)].filter(Boolean).join("/")}/</span>
          {nameOf(file.path)}
        </span>
        <span className="row end">
          {previewed && text !== undefined && (
            <Segments label="View" value={view} choices={{ preview: "Preview", code: "Edit" }} onChange={setView} />
          )}
          <OpenElsewhere file={file} />
          {draft && <IconButton icon={Undo2} label="Discard the changes" onClick={discard} />}
          {text !== undefined && !readOnly && (
            <Button variant={draft ? "primary" : "plain"} disabled={!draft && !gone} busy={saving.busy} onClick={save}>
              Save
            </Button>
          )}
        </span>
      </div>
      {host && !host.online && (
        <Note icon={CloudOff}>
          {host.name} {absenceOf(host)}. This browser keeps your changes.
        </Note>
      )}
      {problem && <Note icon={TriangleAlert}>{problem}</Note>}
      {stale && (
        <Note icon={TriangleAlert} actions={<Button onClick={() => compare(draft.text)}>Compare</Button>}>
          This file has changed on disk since you began to edit it.
        </Note>
      )}
      {readOnly && text !== undefined && (
        <Note icon={Lock} tone="faint">
          {readOnly}
        </Note>
      )}
      {previewed && (view === "preview" || text === undefined) ? (
        <Preview file={file} disk={previewed} text={text} />
      ) : text === undefined ? (
        <Empty icon={FileQuestionMark} title="This file is not UTF-8 text">
          <p>Truss cannot show its {byteSize(Number(disk?.facts.size))}.</p>
        </Empty>
      ) : (
        <Code
          path={file.path}
          text={text}
          readOnly={!!readOnly}
          line={line}
          onChange={edit}
          onAtLine={() => setParams({ line: undefined })}
        />
      )}
    </div>
  );
}
