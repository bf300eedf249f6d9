import type { FileChange } from "@proto/common_pb";
import { type ReactNode, useRef, useState } from "react";
import { plural } from "@/lib/format";
import { FileDiff } from "./FileDiff";
import { MarkKey } from "./MarkKey";
import "./PatchList.css";
import type { Marks, Patch, ReadPatches } from "./patches";
import type { LineAction } from "./picking";
import type { Spot } from "./reveal";
import type { Review } from "./review";
import { useLineComments } from "./useLineComments";

const FILES_AT_A_TIME = 100;
/** Files start unfolded until they come to about this many rows. The first that may always does. */
const OPEN_ROWS = 600;
const ROWS_ROUND_A_CHANGE = 10;

interface Props {
  patches: readonly Patch[];
  /** Lets the reader see a whole file. */
  read?: ReadPatches;
  /** With this, lines take comments. Give a `ReviewBar` the same. */
  review?: Review;
  /** Which of the review's diffs this is, as the agent is told. */
  diff?: string;
  /** The path of a file to bring into view. */
  wanted?: string;
  /** A line to bring into view, in place of that. */
  spot?: Spot;
  /** Why a file starts folded, in a word or two. */
  foldOf?: (path: string) => string | undefined;
  /** With this, files can be marked as read, which folds them. */
  marks?: Marks;
  /** Buttons at the end of a file's heading. */
  actions?: (change: FileChange) => ReactNode;
  /** What can be done to a file's hunks and lines. */
  lineAction?: (change: FileChange) => LineAction | undefined;
}

/** The diffs of many files, each of which folds. It goes in something that scrolls. */
export function PatchList(props: Props) {
  const { patches, read, review, diff = "", spot, foldOf, marks, actions, lineAction } = props;
  const wanted = spot?.path ?? props.wanted;
  const list = useRef<HTMLDivElement>(null);
  const [count, setCount] = useState(FILES_AT_A_TIME);
  const commentsOn = useLineComments(review ?? [], diff, patches);
  const shown = patches.filter(({ change }, index) => index < count || change.path === wanted);
  let rows = 0;
  return (
    <div ref={list}>
      {shown.map((patch) => {
        const { path, added = 0, removed = 0 } = patch.change;
        const size = added + removed + ROWS_ROUND_A_CHANGE;
        const fold = foldOf?.(path);
        const startsOpen = !fold && !marks?.isRead(patch) && (rows === 0 || rows + size <= OPEN_ROWS);
        if (startsOpen) rows += Math.min(size, OPEN_ROWS / 2);
        return (
          <FileDiff
            key={path}
            patch={patch}
            startsOpen={startsOpen}
            wanted={path === wanted}
            spot={path === wanted ? spot : undefined}
            fold={fold}
            marks={marks}
            read={read}
            comments={commentsOn(path)}
            lineAction={lineAction?.(patch.change)}
            actions={actions?.(patch.change)}
          />
        );
      })}
      {patches.length > shown.length && (
        <button type="button" className="diff-more" onClick={() => setCount(count + FILES_AT_A_TIME)}>
          Show more: {plural(patches.length - shown.length, "file")} left
        </button>
      )}
      {marks && review && <MarkKey list={list} patches={shown} marks={marks} />}
    </div>
  );
}
