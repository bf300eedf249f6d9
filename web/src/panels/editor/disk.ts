/** A file as its host has it. */

import type { FileFacts } from "@proto/file_pb";
import { hub } from "@/api/hub";
import type { Checkout } from "@/projects/checkout";

export interface FileAddress extends Checkout {
  path: string;
}

export interface OnDisk {
  facts: FileFacts;
  content: Blob;
  /** With `\n` for every line ending, as the editor has it. The node puts the file's own back. */
  text?: string;
}

/** The content is not sent again while it is still that of `last`. */
export async function readFile(file: FileAddress, signal?: AbortSignal, last?: OnDisk): Promise<OnDisk> {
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
