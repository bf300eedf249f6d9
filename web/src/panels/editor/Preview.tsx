import { ImageOff } from "lucide-react";
import { useState } from "react";
import { useRequest } from "@/data/useRequest";
import { byteSize } from "@/lib/format";
import { extensionOf, nameOf, parentOf } from "@/lib/paths";
import type { FileAddress } from "@/projects/drafts";
import { openFile } from "@/projects/open";
import { CodeBlock } from "@/text/CodeBlock";
import { Markdown, OpenLinkedFile } from "@/text/Markdown";
import { Page } from "@/ui/Page";
import { Empty } from "@/ui/Status";
import type { OnDisk } from "./disk";

/** Settings at the top, as a skill has. Markdown would take them for a heading. */
const FRONT_MATTER = /^---\r?\n(.*?)\r?\n---(?:\r?\n|$)/s;

const isImage = ({ facts }: OnDisk) => facts.mediaType.startsWith("image/");

export function hasPreview(path: string, disk: OnDisk): boolean {
  return isImage(disk) || (disk.facts.text && ["md", "markdown"].includes(extensionOf(path)));
}

/** A data URL has no origin, so an SVG's scripts could not reach this page even if it were opened in a tab. */
function dataUrlOf(content: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(content);
  });
}

function Picture({ name, disk }: { name: string; disk: OnDisk }) {
  const source = useRequest(disk.facts.digest, () => dataUrlOf(disk.content)).value;
  const [measures, setMeasures] = useState<string | null>("");
  if (measures === null) return <Empty icon={ImageOff} title="This browser cannot draw this image" />;
  return (
    <div className="editor-picture">
      <img
        src={source}
        alt={name}
        onLoad={({ currentTarget: image }) => setMeasures(`${image.naturalWidth} × ${image.naturalHeight} · `)}
        onError={() => setMeasures(null)}
      />
      <p className="small muted">{measures + byteSize(disk.content.size)}</p>
    </div>
  );
}

export function Preview({ file, disk, text = "" }: { file: FileAddress; disk: OnDisk; text?: string }) {
  if (isImage(disk)) return <Picture key={disk.facts.digest} name={nameOf(file.path)} disk={disk} />;
  const folder = `${file.root}/${parentOf(file.path)}`;
  const [head = "", settings] = FRONT_MATTER.exec(text) ?? [];
  return (
    <Page>
      {settings && <CodeBlock code={settings} language="yaml" />}
      <OpenLinkedFile value={(path) => openFile({ hostId: file.hostId, folder }, path)}>
        <Markdown text={text.slice(head.length)} />
      </OpenLinkedFile>
    </Page>
  );
}
