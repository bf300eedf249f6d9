import type { Turn } from "@proto/turn_pb";
import { ArrowDown } from "lucide-react";
import {
  type Ref,
  type SyntheticEvent,
  useCallback,
  useEffect,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import type { Outline } from "@/data/Transcript";
import { useMarkedWords } from "@/text/useMarkedWords";
import { Button } from "@/ui/Button";
import { Spinner } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { draftOf } from "../composer/draft";
import { useChat } from "../context";
import { onRewound } from "../rewind/rewording";
import { Activity } from "./Activity";
import "./Log.css";
import { Rail } from "./Rail";
import { RowView } from "./RowView";
import { arrange, type Row, runKey } from "./rows";
import { useFollow } from "./useFollow";
import { settled, type Target, useJump } from "./useJump";

/** The page before is read once the reader is within this many pixels of the top. */
const NEAR_TOP = 500;

export interface LogHandle {
  toEnd(): void;
  toTurn(turn: Turn): void;
  /** Allows the next permission if its card is in view, and otherwise brings it into view. */
  allowInView(): void;
}

interface LogProps {
  outline: Outline;
  /** The item of a subagent, to show its transcript alone. */
  root?: string;
  target?: Target;
  ref?: Ref<LogHandle>;
}

/** The transcript, as a virtual list that starts at its end and pages back. */
export function Log({ outline, root = "", target, ref }: LogProps) {
  const { transcript, sessionId } = useChat();
  const { items, hasOlder, session } = outline;
  const scroller = useRef<HTMLDivElement>(null);
  const list = useRef<VirtualizerHandle>(null);
  const [following, follow] = useFollow(scroller);

  const [opened, setOpened] = useState<ReadonlySet<string>>(new Set());
  const turns = useMemo(() => new Map(outline.turns.map((turn) => [turn.id, turn])), [outline.turns]);
  const rows = useMemo(() => {
    const rewinds = outline.rewinds.filter(({ afterTurnId }) =>
      afterTurnId ? turns.has(afterTurnId) : !transcript.rewindId,
    );
    return arrange(items, turns, { opened, root, hasOlder, rewinds });
  }, [items, turns, outline.rewinds, opened, root, hasOlder]);
  const data = useMemo(() => [...rows, undefined], [rows]);
  // A card that is being filled in keeps its state when it scrolls away.
  const asking = rows.flatMap((row, index) => (row.type === "asking" ? [index] : []));
  const rewordedId = draftOf(sessionId).useStore(({ rewording }) => rewording?.turnId);
  const reworded = rows.findIndex(
    (row) => row.turnId === rewordedId && row.type === "item" && row.item.kind.case === "message",
  );
  useEffect(() => onRewound(sessionId, follow.toEnd), [sessionId, follow]);
  const toggle = useCallback(
    (row: Row) => {
      follow.hold();
      const keys = row.type === "run" ? row.uses.flatMap(({ item }) => [item.id, runKey(item.id)]) : [row.key];
      setOpened(
        (open) => new Set(open.has(row.key) ? [...open].filter((key) => !keys.includes(key)) : [...open, row.key]),
      );
    },
    [follow],
  );
  function prepare(keys: string[]) {
    follow.hold();
    setOpened((open) => new Set([...open, ...keys]));
  }
  const jump = useJump({ list, rows, target, following, prepare });
  useImperativeHandle(ref, () => ({
    toEnd: follow.toEnd,
    toTurn: jump.toTurn,
    allowInView: () => allowInView(scroller.current),
  }));
  useMarkedWords(scroller, ".chat-row[aria-current]", target?.words);

  const first = items[0]?.position ?? 0;
  const firstDrawn = useRef(first);
  const prepended = first < firstDrawn.current;
  useLayoutEffect(() => {
    firstDrawn.current = first;
  });

  const older = useMutation();
  const [nearTop, setNearTop] = useState(false);
  const [turnInView, setTurnInView] = useState("");
  function onMove() {
    const view = list.current;
    if (!view?.viewportSize) return;
    setNearTop((following ? view.scrollSize - view.viewportSize : view.scrollOffset) < NEAR_TOP);
    setTurnInView(rows[view.findItemIndex(view.scrollOffset + 40)]?.turnId ?? "");
  }
  const cardIsMissing = asking.length < (session?.openApprovals ?? 0);
  const readOlder = () => void older.run(() => transcript.loadOlder().then(settled));
  useEffect(() => {
    if (
      hasOlder &&
      !root &&
      (nearTop || cardIsMissing || items.length === 0) &&
      !older.busy &&
      !older.error &&
      !jump.busy
    )
      readOlder();
  });

  /** What streams meanwhile must not carry off a prompt that is being edited. */
  function holdForForm({ target }: SyntheticEvent) {
    if (session?.activeTurnId && (target as Element).closest(".rewind-form")) follow.hold();
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears what the controls inside it do
    <div className="chat-log" onFocus={holdForForm} onInput={holdForForm}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div ref={scroller} className="chat-scroller" role="log" aria-label="Transcript" aria-live="off" tabIndex={0}>
        <Virtualizer
          ref={list}
          data={data}
          shift={prepended}
          keepMounted={reworded < 0 ? asking : [reworded, ...asking]}
          itemSize={64}
          bufferSize={400}
          onScroll={onMove}
          onResize={onMove}
        >
          {(row, index) =>
            row ? (
              <RowView
                key={row.key}
                row={row}
                first={index === 0}
                marked={!!row.itemId && row.itemId === jump.marked}
                turn={turns.get(row.turnId)}
                onToggle={toggle}
              />
            ) : (
              <Activity key="activity" outline={outline} root={root} onPick={jump.toItem} />
            )
          }
        </Virtualizer>
      </div>
      {!root && <Rail turns={outline.turns} current={following ? undefined : turnInView} onPick={jump.toTurn} />}
      {(older.busy || jump.busy) && (
        <span className="row chat-float chat-float-top loading" role="status">
          <Spinner /> Loading earlier messages…
        </span>
      )}
      {older.error && (
        <Button className="chat-float chat-float-top red" title={older.error} onClick={readOlder}>
          Could not load earlier messages. Try again
        </Button>
      )}
      {!following && (
        <Button
          className={`chat-float chat-to-end ${asking.length > 0 ? "orange" : ""}`}
          icon={ArrowDown}
          onClick={follow.toEnd}
        >
          {asking.length > 0 ? "Waiting for you" : "Jump to the latest"}
        </Button>
      )}
    </div>
  );
}

function allowInView(scroller: HTMLElement | null): void {
  const button = scroller?.querySelector<HTMLElement>("[data-quick-answer]");
  if (!scroller || !button) return;
  const [frame, place] = [scroller.getBoundingClientRect(), button.getBoundingClientRect()];
  if (place.top >= frame.top && place.bottom <= frame.bottom) button.click();
  else button.closest(".approval")?.scrollIntoView({ block: "end" });
}
