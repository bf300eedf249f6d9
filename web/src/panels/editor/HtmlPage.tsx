import { EyeOff, Info, RotateCw, SquareArrowOutUpRight } from "lucide-react";
import { useState } from "react";
import { useRequest } from "@/data/useRequest";
import { decodeLeniently, nameOf, pathIn } from "@/lib/paths";
import { previewService } from "@/previews/api";
import { openInTab } from "@/previews/open";
import { PreviewFrame } from "@/previews/PreviewFrame";
import { type FileAddress, useDraft } from "@/projects/drafts";
import { Note, OnHost, Unread } from "@/projects/states";
import { Button, IconButton } from "@/ui/Button";
import { Empty } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";

interface Props {
  file: FileAddress;
  anchor?: string;
}

/** An HTML file as it looks, from the origin of its folder's own files. The page follows edits by itself. */
export default function HtmlPage(props: Props) {
  return (
    <OnHost hostId={props.file.hostId} what="the page">
      <Served {...props} />
    </OnHost>
  );
}

function Served({ file, anchor }: Props) {
  const { hostId, root } = file;
  const draft = useDraft(file);
  const started = useRequest(root, (signal) =>
    previewService.startPreview({ place: { hostId, folder: root }, files: true }, { signal }),
  );
  const [visit, setVisit] = useState(0);
  const [reloads, setReloads] = useState(0);
  const [place, setPlace] = useState<string>();
  const preview = started.value?.preview;
  if (!preview) return <Unread what="the page" live={started} onRetry={started.reload} />;

  const names = (pathIn(preview.folder, root, file.path) ?? file.path).split("/");
  if (names.some((name) => name.startsWith("."))) {
    return (
      <Empty icon={EyeOff} title="This page is not shown">
        <p>Truss serves nothing whose name, or whose folder's, starts with a dot. Choose Edit to read it.</p>
      </Empty>
    );
  }
  const path = `/${names.map(encodeURIComponent).join("/")}`;
  const address = place ?? path;
  const away = decodeLeniently(address.replace(/[?#].*/s, "")) !== `/${names.join("/")}`;
  function comeBack() {
    setPlace(undefined);
    setVisit(visit + 1);
  }
  return (
    <>
      {draft && (
        <Note icon={Info} tone="faint">
          This is the page as it was last saved.
        </Note>
      )}
      <PreviewFrame
        key={visit}
        previewId={preview.id}
        path={anchor ? `${path}#${encodeURIComponent(anchor)}` : path}
        title={nameOf(file.path)}
        version={reloads}
        onNews={(news) => news.truss === "place" && setPlace(news.path)}
      />
      <div className="row editor-page-bar">
        <code className="truncate muted">{decodeLeniently(address)}</code>
        <span className="row end">
          {away && <Button onClick={comeBack}>Back to {nameOf(file.path)}</Button>}
          <IconButton icon={RotateCw} label="Reload the page" onClick={() => setReloads(reloads + 1)} />
          <IconButton
            icon={SquareArrowOutUpRight}
            label="Open the page in a tab"
            onClick={() => reportFailure(openInTab(preview.id, address))}
          />
        </span>
      </div>
    </>
  );
}
