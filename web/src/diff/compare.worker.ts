import { structuredPatch } from "diff";

const PATIENCE_MS = 3000;

self.onmessage = ({ data: [before, after] }: MessageEvent<[string, string]>) => {
  const marked = (sign: string, text: string) => text.split("\n").map((line) => sign + line);
  const hunks = structuredPatch("", "", before, after, "", "", { context: 3, timeout: PATIENCE_MS })?.hunks ?? [
    { oldStart: 1, newStart: 1, lines: [...marked("-", before), ...marked("+", after)] },
  ];
  postMessage(hunks.map((hunk) => `@@ -${hunk.oldStart} +${hunk.newStart} @@\n${hunk.lines.join("\n")}\n`).join(""));
};
