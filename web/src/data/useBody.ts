import type { Body } from "@proto/common_pb";
import { hub } from "@/api/hub";
import { joinPieces } from "@/api/reading";
import { useRequest } from "./useRequest";

export function readBody(sessionId: string, digest: string, signal?: AbortSignal, type = ""): Promise<Blob> {
  return joinPieces(hub.bodies.readBody({ sessionId, digest }, { signal }), type);
}

export async function wholeText(sessionId: string, body: Body | undefined, signal?: AbortSignal): Promise<string> {
  return body?.digest ? (await readBody(sessionId, body.digest, signal)).text() : (body?.text ?? "");
}

/** A body's text: the part that came inline, and all of it once it is `wanted` and has been read. */
export function useBody(sessionId: string, body: Body | undefined, wanted: boolean) {
  const { value, error } = useRequest(wanted && body?.digest ? body.digest : null, (signal) =>
    wholeText(sessionId, body, signal),
  );
  return { text: value ?? body?.text ?? "", whole: !body?.digest || value !== undefined, error };
}
