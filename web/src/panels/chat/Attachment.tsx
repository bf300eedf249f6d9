import type { Attachment } from "@proto/common_pb";
import { FileText } from "lucide-react";
import { useEffect, useState } from "react";
import { readBody } from "@/data/useBody";
import { useRequest } from "@/data/useRequest";
import { byteSize } from "@/lib/format";
import { download } from "@/lib/page";
import { Dialog, showDialog } from "@/ui/Dialog";
import { reportFailure } from "@/ui/Toasts";
import { useChat } from "./context";

/** Never SVG, which can carry a script. */
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;

/** A picture opens larger, and any other file is saved. */
export function AttachmentView({ attachment }: { attachment: Attachment }) {
  const { sessionId } = useChat();
  const { name, digest, mediaType, size } = attachment;
  const { value: picture } = useRequest(PICTURE.test(mediaType) ? digest : null, (signal) =>
    readBody(sessionId, digest, signal, mediaType),
  );
  if (picture) {
    const enlarged = (
      <Dialog title={name} wide>
        <Picture content={picture} name={name} />
      </Dialog>
    );
    return (
      <button
        type="button"
        className="chat-attachment chat-thumbnail"
        title={name}
        onClick={() => showDialog(enlarged)}
      >
        <Picture content={picture} name={name} />
      </button>
    );
  }
  const save = async () => download(name, await readBody(sessionId, digest));
  return (
    <button type="button" className="row chat-attachment" title={`Save ${name}`} onClick={() => reportFailure(save())}>
      <FileText className="muted" />
      <span className="truncate">
        {name}
        <small className="muted">{byteSize(size)}</small>
      </span>
    </button>
  );
}

function Picture({ content, name }: { content: Blob; name: string }) {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = URL.createObjectURL(content);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [content]);
  return <img className="chat-picture" src={url} alt={name} />;
}
