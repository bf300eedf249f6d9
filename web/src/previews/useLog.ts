import type { Preview } from "@proto/preview_pb";
import { useEffect, useMemo, useState } from "react";
import { followOutput } from "@/data/link";
import { usePanel } from "@/shell/panel";

/** In characters. `trussctl preview log` has more. */
const LONGEST = 40_000;
const GATHER_MS = 100;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a move to the start of the line
const LINE_START = /\x1b\[[01]?G/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: resets, and whatever moves the cursor or clears the screen
const MOVES = /\x1b(\[[\d;?]*[A-Za-ln-z]|[c78])/g;

/** A dev server clears its screen at each change. As lines, all that it said stays. */
function asLines(output: string): string {
  const plain = output.replace(LINE_START, "\r").replace(MOVES, "").replace(/\r+\n/g, "\n");
  return plain.replace(/\n{3,}/g, "\n\n").trim();
}

/** The end of a preview's output, with its colours. It is followed while the panel is in view. */
export function useLog({ hostId, terminalId }: Preview): string {
  const { visible } = usePanel();
  const log = useMemo(() => ({ offset: 0n, output: "", decoder: new TextDecoder() }), [terminalId]);
  const [drawn, setDrawn] = useState({ terminalId, output: "" });
  useEffect(() => {
    if (!terminalId || !visible) return;
    let timer = 0;
    function draw() {
      timer = 0;
      setDrawn({ terminalId, output: log.output });
    }
    const unfollow = followOutput({
      position: () => ({ hostId, terminalId, offset: log.offset }),
      take({ offset, data, reset, ended }) {
        const output = (reset ? "" : log.output) + log.decoder.decode(data, { stream: true });
        log.output = output.length > LONGEST ? output.slice(-LONGEST).replace(/^.*\n/, "") : output;
        log.offset = offset + BigInt(data.length);
        if (!timer) timer = window.setTimeout(draw, GATHER_MS);
        if (ended) unfollow();
      },
    });
    return unfollow;
  }, [log, visible]);
  return useMemo(() => (drawn.terminalId === terminalId ? asLines(drawn.output) : ""), [drawn, terminalId]);
}
