import type { Turn } from "@proto/turn_pb";
import { type RefObject, useEffect, useEffectEvent, useState } from "react";
import type { VirtualizerHandle } from "virtua";
import { openPanel } from "@/shell/dock";
import { reportFailure } from "@/ui/Toasts";
import { useMutation } from "@/ui/useMutation";
import { useChat } from "../context";
import { placeOf } from "./places";
import type { Row } from "./rows";

/** An item to go to and mark. Each new object is a new request. */
export interface Target {
  itemId: string;
  /** Words to mark in it. */
  words?: string;
  /** Called once the reader has gone on to the end. */
  onLeave?: () => void;
}

interface Jumping {
  list: RefObject<VirtualizerHandle | null>;
  rows: Row[];
  target?: Target;
  following: boolean;
  /** Stops following the end, and unfolds the rows that have these keys. */
  prepare: (keys: string[]) => void;
}

/** Takes the list to an item or a turn, however far back that is. */
export function useJump({ list, rows, target, following, prepare }: Jumping) {
  const { transcript } = useChat();
  const { busy, run } = useMutation();
  const [marked, setMarked] = useState<string>();
  const [goal, setGoal] = useState<{ matches: (row: Row) => boolean; offset: number; tries?: number }>();
  useEffect(() => {
    if (!goal) return;
    const index = rows.findIndex(goal.matches);
    if (index >= 0) list.current?.scrollToIndex(index, { align: "start", offset: goal.offset });
    setGoal(undefined);
    // Rows that are measured while the list is still at its end can make it follow the end again.
    const { tries = 1 } = goal;
    void settled().then(() => {
      const view = list.current;
      const missed = view && (index < 0 || view.getItemOffset(index) < view.scrollOffset - view.viewportSize);
      if (!missed || tries === MOST_TRIES) return;
      if (index >= 0) prepare([]);
      setGoal((next) => next ?? { ...goal, tries: tries + 1 });
    });
  }, [goal, rows, list]);

  function travel(work: () => Promise<void>) {
    const journey = work();
    reportFailure(journey);
    void run(() => journey);
  }
  const toItem = (itemId: string) =>
    travel(async () => {
      const item = await transcript.reach(itemId);
      if (item && item.rewindId !== transcript.rewindId) {
        target?.onLeave?.();
        return openPanel("chat", {
          session: item.sessionId,
          rewind: item.rewindId,
          item: itemId,
          words: target?.words,
        });
      }
      const place = placeOf(transcript.outline.items, itemId);
      await settled();
      if (!place) return;
      prepare(place.unfold);
      setMarked(place.itemId);
      setGoal({ matches: (row) => row.itemId === place.itemId, offset: -ABOVE_MARK });
    });
  const toTurn = (turn: Turn) =>
    travel(async () => {
      const earlier = new Set(
        transcript.outline.turns.filter(({ number }) => number < turn.number).map(({ id }) => id),
      );
      await transcript.loadBackTo((item) => earlier.has(item.turnId));
      await settled();
      prepare([]);
      setGoal({ matches: (row) => row.turnId === turn.id, offset: 0 });
    });

  const onTarget = useEffectEvent((itemId: string) => toItem(itemId));
  useEffect(() => target && onTarget(target.itemId), [target]);
  const onEnd = useEffectEvent(() => marked && target?.onLeave?.());
  useEffect(() => {
    if (following) onEnd();
  }, [following]);

  return { busy, marked, toItem, toTurn };
}

/** In pixels: room to see what led up to the marked row. */
const ABOVE_MARK = 90;
const MOST_TRIES = 4;

/** Resolves once the list has measured new rows and moved to keep the reader's place. */
export function settled(): Promise<void> {
  return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => resolve())));
}
