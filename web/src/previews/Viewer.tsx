import { type Preview, PreviewState } from "@proto/preview_pb";
import { CloudOff } from "lucide-react";
import { useEffect, useMemo, useReducer, useRef, useState } from "react";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { Note } from "@/projects/states";
import { useCommands } from "@/shell/commands";
import { ErrorText } from "@/ui/Status";
import { Bar } from "./Bar";
import { Chooser } from "./Chooser";
import { browsingCommands, useServer } from "./commands";
import { Drawer } from "./Drawer";
import { keep, useKept } from "./kept";
import type { Mode, News, Picked } from "./messages";
import { NotRunning } from "./NotRunning";
import { PointNote } from "./PointNote";
import { PreviewFrame } from "./PreviewFrame";
import type { Place } from "./place";
import { Stage } from "./Stage";
import { useRecipient } from "./telling";
import { moved, pathAt, trailFrom } from "./trail";
import { useLog } from "./useLog";
import { labelOf } from "./words";

/** What the pane's surroundings decide. */
export interface Wishes {
  /** The chat that notes go to. */
  sessionId?: string;
  /** A path to go to, once for each such object. */
  page?: { path: string; onTaken?: () => void };
  onChoose: (name: string) => void;
  /** It is one of several in a panel, and leaves the palette alone. */
  oneOfMany?: boolean;
}

interface Props extends Wishes {
  preview: Preview;
  all: Preview[];
  place: Place;
}

/** One preview: its bar, its page or why there is none, and its log and problems. */
export function Viewer({ preview, all, place, sessionId, page, onChoose, oneOfMany }: Props) {
  const host = useRow(hosts, preview.hostId);
  const chat = useRecipient(preview, sessionId);
  const server = useServer(preview, place);
  const log = useLog(preview);
  const running = preview.state === PreviewState.RUNNING;

  const [trail, move] = useReducer(moved, useKept.getState().byId[preview.id]?.path ?? "/", trailFrom);
  const path = pathAt(trail);
  // The frame is made anew for a visit or a restart, and not when its page moves by itself.
  const landing = useMemo(() => path, [trail.visits, running]);
  const [reloads, reload] = useReducer((count: number) => count + 1, 0);
  useEffect(() => keep(preview.id, { path }), [path]);
  useEffect(() => {
    if (page) move({ kind: "visit", path: page.path });
    page?.onTaken?.();
  }, [page]);

  const pointButton = useRef<HTMLButtonElement>(null);
  const [answering, setAnswering] = useState(false);
  const [pointed, setPointed] = useState<"pointing" | Picked>();
  const picked = typeof pointed === "object" ? pointed : undefined;
  const mode: Mode = picked ? "marked" : pointed ? "pointing" : "using";
  useEffect(() => setPointed(undefined), [trail.visits]);
  useEffect(() => void (running || setPointed((last) => (last === "pointing" ? undefined : last))), [running]);

  function stopPointing() {
    setPointed(undefined);
    pointButton.current?.focus();
  }
  function hear(news: News) {
    if (news.truss === "place") move({ kind: "heard", ...news });
    // One pick for each time that the person asks, so a page cannot change what they are writing about.
    if (news.truss === "picked" && mode === "pointing") setPointed(news.picked);
    if (news.truss === "escaped" && mode !== "using") stopPointing();
  }

  const browsing = browsingCommands({
    preview,
    trail,
    move,
    reload,
    canPoint: running && !!chat && (answering || mode === "pointing"),
    point: () => setPointed(mode === "pointing" ? undefined : "pointing"),
  });
  const commands = [...Object.values(browsing).filter(({ disabled }) => !disabled), ...server.commands];
  useCommands(oneOfMany ? [] : commands);

  return (
    <>
      <Bar
        chooser={<Chooser preview={preview} all={all} commands={server.commands} onChoose={onChoose} />}
        browsing={browsing}
        path={path}
        onVisit={(asked) => move({ kind: "visit", path: asked })}
        pointing={mode === "pointing"}
        pointButton={pointButton}
        hasChat={!!chat}
      />
      {host && !host.online && (
        <Note icon={CloudOff}>
          {host.name} {absenceOf(host)}. The preview goes on when it is back.
        </Note>
      )}
      {running && <ErrorText>{server.error}</ErrorText>}
      <Stage
        hint={mode === "pointing"}
        beside={picked?.box}
        note={picked && chat && <PointNote preview={preview} picked={picked} chat={chat} onEnd={stopPointing} />}
        standIn={!running && <NotRunning preview={preview} server={server} chat={chat} log={log} />}
      >
        <PreviewFrame
          key={trail.visits}
          previewId={preview.id}
          path={landing}
          title={`The page of ${labelOf(preview)}`}
          version={reloads}
          mode={mode}
          onNews={hear}
          onAnswering={setAnswering}
        />
      </Stage>
      <Drawer preview={preview} log={log} chat={chat} />
    </>
  );
}
