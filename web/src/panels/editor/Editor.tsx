import { CloudOff, FileQuestionMark, FileText, Lock, Save, TriangleAlert, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { byteSize } from "@/lib/format";
import { nameOf, parentOf } from "@/lib/paths";
import { type EncodedFile, useDisk } from "@/projects/disk";
import {
  carryDrafts,
  draftOf,
  type FileAddress,
  setDraft,
  useDraft,
  useEncoding,
  useIsUnkept,
} from "@/projects/drafts";
import { Note, OnHost, Unread } from "@/projects/states";
import { useCommands } from "@/shell/commands";
import { type PanelProps, usePanel, useTab } from "@/shell/panel";
import type { FileSpot } from "@/text/links";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";
import { Segments } from "@/ui/Segments";
import { Empty } from "@/ui/Status";
import { Code } from "./Code";
import "./Editor.css";
import { EncodingChip, encodingName } from "./EncodingChip";
import { OpenElsewhere } from "./OpenElsewhere";
import { hasPreview, Preview } from "./Preview";
import { useSaving } from "./useSaving";

const KEPT = "This browser keeps them until you save or discard them.";
const UNKEPT = "This browser's storage has no room for them, so they are lost if you close or reload the page.";

export default function Editor({ params }: PanelProps<"host" | "root" | "path">) {
  const { host: hostId, root, path, heading } = params;
  const [line, column] = [params.line, params.column].map((digits) => Number(digits) || undefined);
  const encoding = useEncoding({ hostId, root, path });
  if (!path) return <Empty icon={FileText} title="No file is chosen" />;
  const file = { hostId, root, path, encoding };
  return <OpenFile key={JSON.stringify(file)} file={file} line={line} column={column} heading={heading} />;
}

/** For a file that was renamed outside Truss. */
function Renamed({ file, onMoved }: { file: FileAddress; onMoved: (path: string) => void }) {
  const move = (path: string) => carryDrafts(file, path).then(() => onMoved(path));
  const description = `Your changes go to the file that you name, from the top of ${nameOf(file.root)}.`;
  return <NameDialog title="Where is it now?" description={description} name={file.path} onSave={move} />;
}

function OpenFile({ file, line, column, heading }: { file: EncodedFile } & Omit<FileSpot, "path">) {
  const { setParams } = usePanel();
  const host = useRow(hosts, file.hostId);
  const { live, disk, setDisk } = useDisk(file);
  const draft = useDraft(file);
  const unkept = useIsUnkept(file);
  const saving = useSaving(file, setDisk);
  const [view, setView] = useState<"preview" | "code">(draft || line ? "code" : "preview");
  const text = draft?.text ?? disk?.text;
  const gone = live.reason === "NOT_FOUND";
  useEffect(() => {
    if (line) setView("code");
    else if (heading) setView("preview");
  }, [line, heading]);

  function save() {
    if (text === undefined || !(draft || gone) || saving.busy) return;
    if (!draft) setDraft(file, { text, baseDigest: "" });
    saving.save();
  }
  function discard() {
    const title = `Discard your changes to ${nameOf(file.path)}?`;
    showDialog(<FormDialog title={title} action="Discard" danger onSubmit={async () => setDraft(file)} />);
  }
  function edit(next: string) {
    const begun = draftOf(file) ?? { base: disk?.text, baseDigest: disk?.facts.digest ?? "" };
    setDraft(file, next === disk?.text && !saving.busy ? undefined : { ...begun, text: next });
  }
  const followRename = () => showDialog(<Renamed file={file} onMoved={(path) => setParams({ path })} />);

  useTab({
    title: nameOf(file.path),
    dirty: !!draft,
    closeGuard: draft && `Its changes are not saved. ${unkept ? UNKEPT : KEPT}`,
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
          {text !== undefined && (file.encoding || disk?.facts.text === false) && (
            <EncodingChip file={file} readable={disk?.facts.text} />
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
          {host.name} {absenceOf(host)}.{!unkept && " This browser keeps your changes."}
        </Note>
      )}
      {unkept && (
        <Note icon={TriangleAlert} tone="red">
          Save your changes soon. {UNKEPT}
        </Note>
      )}
      {problem && (
        <Note icon={TriangleAlert} actions={gone && draft && <Button onClick={followRename}>It was renamed…</Button>}>
          {problem}
        </Note>
      )}
      {stale && (
        <Note icon={TriangleAlert}>
          This file has changed on disk. Saving keeps those changes too, and asks where they overlap yours.
        </Note>
      )}
      {readOnly && text !== undefined && (
        <Note icon={Lock} tone="faint">
          {readOnly}
        </Note>
      )}
      {previewed && (view === "preview" || text === undefined) ? (
        <Preview file={file} disk={previewed} text={text} heading={heading} />
      ) : text === undefined ? (
        <Empty icon={FileQuestionMark} title={`This file is not ${encodingName(file.encoding)} text`}>
          <p>If its {byteSize(Number(disk?.facts.size))} are text, choose the encoding. It is saved in the same one.</p>
          <EncodingChip file={file} />
        </Empty>
      ) : (
        <Code
          path={file.path}
          text={text}
          readOnly={!!readOnly}
          line={line}
          column={column}
          onChange={edit}
          onAtLine={() => setParams({ line: undefined, column: undefined })}
        />
      )}
    </div>
  );
}
