import { type Opening, OpeningKind } from "@proto/sandbox_pb";
import { revealed } from "@/text/invisible";

export const OPENING_VERBS = new Map([
  [OpeningKind.READ, "Read"],
  [OpeningKind.WRITE, "Read and write"],
  [OpeningKind.SOCKET, "Connect to"],
  [OpeningKind.HOST, "Reach"],
  [OpeningKind.PUSH, "Push to"],
]);

/** All of its target, on one line of text, so that a line break in a path cannot pass for another opening. */
export function OpeningText({ opening: { kind, target } }: { opening: Opening }) {
  return (
    <span className="verbatim">
      <span className="cyan">{OPENING_VERBS.get(kind) ?? "Use"}</span>{" "}
      <code>{revealed(target).replaceAll("\n", "<U+000A>")}</code>
    </span>
  );
}

/** What an approval asks for. */
export function Openings({ openings }: { openings: Opening[] }) {
  return openings.map((opening, index) => <OpeningText key={index} opening={opening} />);
}
