/** A file as its host has it. */

import type { FileFacts } from "@proto/file_pb";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import type { FileAddress } from "./drafts";
import { useLive } from "./useLive";

export interface EncodedFile extends FileAddress {
  /** Empty is UTF-8. */
  encoding: string;
}

export interface OnDisk {
  facts: FileFacts;
  content: Blob;
  /** With `\n` for every line ending, as the editor has it. The node puts the file's own back. */
  text?: string;
}

/** The content is not sent again while it is still that of `last`. */
export async function readFile(file: EncodedFile, signal?: AbortSignal, last?: OnDisk): Promise<OnDisk> {
  const pieces = [];
  for await (const piece of hub.files.readFile({ ...file, knownDigest: last?.facts.digest }, { signal }))
    pieces.push(piece);
  const facts = pieces[0]?.facts as FileFacts;
  if (facts.digest === last?.facts.digest) return { ...last, facts };
  const content = new Blob(
    pieces.map(({ data }) => data as Uint8Array<ArrayBuffer>),
    { type: facts.mediaType },
  );
  return { facts, content, text: facts.text ? (await content.text()).replace(/\r\n?/g, "\n") : undefined };
}

/** What the disk holds, as far as is known: the last read, or a save that is newer than it. */
export function useDisk(file: EncodedFile) {
  const live = useLive<OnDisk>(file.hostId, "file", (signal, last) => readFile(file, signal, last));
  const [saved, setSaved] = useState<{ disk: OnDisk; after?: OnDisk }>();
  const latest = useRef(live.value);
  latest.current = live.value;
  const disk = saved && saved.after === live.value ? saved.disk : live.value;
  return { live, disk, setDisk: (disk: OnDisk) => setSaved({ disk, after: latest.current }) };
}
