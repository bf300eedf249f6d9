import { Code, ConnectError } from "@connectrpc/connect";

const UNNAMED: Partial<Record<Code, string>> = {
  [Code.Unauthenticated]: "BAD_TOKEN",
  [Code.PermissionDenied]: "FORBIDDEN",
  [Code.ResourceExhausted]: "TOO_LARGE",
  [Code.Unimplemented]: "VERSION_MISMATCH",
};

/** The stable name of a failed call, as in `truss_api.errors`. A call that got no proper answer is HUB_UNREACHABLE. */
export function reasonOf(error: unknown): string {
  const { metadata, code } = ConnectError.from(error);
  return metadata.get("truss-error") ?? UNNAMED[code] ?? "HUB_UNREACHABLE";
}

export function isUnreachable(error: unknown): boolean {
  return reasonOf(error) === "HUB_UNREACHABLE";
}

/** A sentence for a person. */
export function messageOf(error: unknown): string {
  if (!(error instanceof ConnectError)) return error instanceof Error ? error.message : String(error);
  if (isUnreachable(error)) return "The hub is not answering. Check it with trussctl status.";
  if (error.code === Code.Unimplemented && !error.metadata.has("truss-error"))
    return "This page and the hub are different versions of Truss. Reload it.";
  return error.rawMessage;
}
