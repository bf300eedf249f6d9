import { ImageOff } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { dataUrlOf } from "@/lib/dataUrl";
import { byteSize } from "@/lib/format";
import { extensionOf, nameOf, parentOf } from "@/lib/paths";
import type { OnDisk } from "@/projects/disk";
import type { FileAddress } from "@/projects/drafts";
import { FilesOf } from "@/projects/FilesOf";
import { onDemand } from "@/shell/onDemand";
import { usePanel } from "@/shell/panel";
import { CodeBlock } from "@/text/CodeBlock";
import { splitFrontMatter } from "@/text/frontMatter";
import { goToHeading } from "@/text/headings";
import { sayNoSuchHeading } from "@/text/Link";
import { Markdown } from "@/text/Markdown";
import { Page } from "@/ui/Page";
import { Empty } from "@/ui/Status";

const HtmlPage = onDemand(() => import("./HtmlPage"), "the page");

const isImage = ({ facts }: OnDisk) => facts.mediaType.startsWith("image/");
const isHtml = (path: string) => ["html", "htm"].includes(extensionOf(path));

export function hasPreview(path: string, disk: OnDisk): boolean {
  return isImage(disk) || isHtml(path) || (disk.facts.text && ["md", "markdown"].includes(extensionOf(path)));
}

function Picture({ name, disk }: { name: string; disk: OnDisk }) {
  const source = useRequest(disk.facts.digest, () => dataUrlOf(disk.content)).value;
  const [measures, setMeasures] = useState<string | null>("");
  if (measures === null) return <Empty icon={ImageOff} title="This browser cannot draw this image" />;
  return (
    <div className="editor-picture">
      <img
        className="checkered"
        src={source}
        alt={name}
        onLoad={({ currentTarget: image }) => setMeasures(`${image.naturalWidth} × ${image.naturalHeight} · `)}
        onError={() => setMeasures(null)}
      />
      <p className="small muted">{measures + byteSize(disk.content.size)}</p>
    </div>
  );
}

function Document({ file, text, heading }: { file: FileAddress; text: string; heading?: string }) {
  const { setParams } = usePanel();
  const box = useRef<HTMLDivElement>(null);
  const { settings, language, body } = useMemo(() => splitFrontMatter(text), [text]);
  useEffect(() => {
    if (!heading) return;
    // A tab that has just been brought forward is laid out by then.
    const frame = requestAnimationFrame(() => {
      if (box.current && !goToHeading(box.current, heading)) sayNoSuchHeading(heading);
      setParams({ heading: undefined });
    });
    return () => cancelAnimationFrame(frame);
  }, [heading]);
  return (
    <Page>
      {settings && (
        <section className="editor-front-matter" aria-label="Front matter">
          <p className="small faint">Front matter</p>
          <CodeBlock code={settings} language={language} />
        </section>
      )}
      <div ref={box}>
        <FilesOf hostId={file.hostId} root={file.root} folder={`${file.root}/${parentOf(file.path)}`}>
          <Markdown text={body} />
        </FilesOf>
      </div>
    </Page>
  );
}

interface Props {
  file: FileAddress;
  disk: OnDisk;
  /** With any changes that are not saved. */
  text?: string;
  /** The anchor to go to. */
  heading?: string;
}

export function Preview({ file, disk, text = "", heading }: Props) {
  if (isImage(disk)) return <Picture key={disk.facts.digest} name={nameOf(file.path)} disk={disk} />;
  if (isHtml(file.path)) return <HtmlPage file={file} anchor={heading} />;
  return <Document file={file} text={text} heading={heading} />;
}
