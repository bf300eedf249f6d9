import type { Attachment } from "@proto/common_pb";
import { useState } from "react";
import { messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { byteSize } from "@/lib/format";
import { draftOf } from "./draft";

const LARGEST_ATTACHMENT = 10 * 1024 ** 2;

/** Stores files on the hub as soon as they are added, so that a draft keeps them across a reload. */
export function useUploads(sessionId: string, attach = (made: Attachment) => draftOf(sessionId).attach(made)) {
  const [pending, setPending] = useState<File[]>([]);
  const [errors, setErrors] = useState<string[]>([]);

  async function upload(file: File) {
    if (file.size > LARGEST_ATTACHMENT)
      throw new Error(`It is ${byteSize(file.size)}; the limit is ${byteSize(LARGEST_ATTACHMENT)}.`);
    const data = new Uint8Array(await file.arrayBuffer());
    const { attachment } = await hub.bodies.putAttachment({ sessionId, name: file.name, mediaType: file.type, data });
    if (attachment) attach(attachment);
  }
  async function add(files: File[]) {
    setErrors([]);
    setPending((others) => [...others, ...files]);
    for (const file of files) {
      await upload(file).catch((error) =>
        setErrors((others) => [...others, `${file.name} was not attached. ${messageOf(error)}`]),
      );
      setPending((all) => all.filter((other) => other !== file));
    }
  }
  return { pending, error: errors.join("\n"), add, clearError: () => setErrors([]) };
}

/** Office programs put a picture of the selection beside its text, and that is no file to attach. */
export function pastedFiles({ files, types }: DataTransfer): File[] {
  return types.includes("text/plain") && types.includes("text/html") ? [] : [...files];
}

export type Uploads = ReturnType<typeof useUploads>;
