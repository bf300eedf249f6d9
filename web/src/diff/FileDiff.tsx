import { ChangeKind } from "@proto/common_pb";
import { ChevronDown, ChevronRight, FoldVertical, UnfoldVertical } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { extensionOf } from "@/lib/paths";
import { onDemand } from "@/shell/onDemand";
import { IconButton } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import type { LineComments } from "./comments";
import { DiffView } from "./DiffView";
import { FileName } from "./FileName";
import { LineCounts } from "./LineCounts";
import { useSplit } from "./layout";
import { markInView } from "./MarkKey";
import { type Marks, type Patch, pathsOf, type ReadPatches } from "./patches";
import type { LineAction } from "./picking";
import type { Spot } from "./reveal";

const ImageDiff = onDemand(() => import("./ImageDiff"));

const EVERY_LINE = 10 ** 8;

interface Props {
  patch: Patch;
  /** Until the reader folds or unfolds it. */
  startsOpen: boolean;
  /** It is opened and brought into view. */
  wanted: boolean;
  /** The line of it that is wanted. */
  spot?: Spot;
  /** Why it starts folded. */
  fold?: string;
  marks?: Marks;
  read?: ReadPatches;
  comments?: LineComments;
  actions?: ReactNode;
  lineAction?: LineAction;
}

function remarkOn({ change, hunks, truncated, oldMode, newMode }: Patch, drawn: boolean): string {
  if (truncated) return hunks ? "This diff is over 4 MiB, and the rest is left out." : "Its lines could not be read.";
  if (oldMode && newMode) return `Its mode changed from ${oldMode} to ${newMode}.`;
  if (change.binary && !drawn) return "A binary file.";
  if (change.kind === ChangeKind.CONFLICTED) return "Settle its conflicts, then stage it.";
  return hunks || drawn ? "" : "No lines changed.";
}

export function FileDiff({ patch, startsOpen, wanted, spot, fold, marks, read, comments, actions, lineAction }: Props) {
  const { change } = patch;
  const [unfolded, setUnfolded] = useState<boolean>();
  const [whole, setWhole] = useState(false);
  const split = useSplit();
  const section = useRef<HTMLElement>(null);
  const isRead = !!marks?.isRead(patch);
  const open = unfolded ?? (!isRead && (startsOpen || wanted || !!comments?.any));
  useEffect(() => setUnfolded(undefined), [isRead]);
  useEffect(() => void (wanted && setUnfolded(true)), [wanted, spot]);
  useEffect(() => {
    if (!wanted || !open) return;
    const line = section.current?.querySelector(".diff-wanted");
    (line ?? section.current)?.scrollIntoView({ block: line ? "center" : "start" });
  }, [wanted, spot, open]);

  const wide = useRequest(whole ? (patch.hunks ?? "") : null, async (signal) =>
    (await read?.({ paths: pathsOf(change), contextLines: EVERY_LINE }, signal))?.at(0),
  );
  const shown = wide.value ?? patch;
  const twoSided = ![ChangeKind.ADDED, ChangeKind.UNTRACKED, ChangeKind.DELETED].includes(change.kind);
  const images = read && patch.images && <ImageDiff change={change} version={patch.images.version} read={read} />;
  const remark = remarkOn(shown, !!images);
  return (
    <section ref={section} className="file-diff" aria-label={change.path}>
      <header className="row">
        <button type="button" className="row file-diff-title" aria-expanded={open} onClick={() => setUnfolded(!open)}>
          {open ? <ChevronDown className="muted" /> : <ChevronRight className="muted" />}
          <FileName change={change} />
          {fold && <span className="tag">{fold}</span>}
          <LineCounts {...change} />
        </button>
        {read && open && twoSided && patch.hunks && (
          <IconButton
            icon={whole ? FoldVertical : UnfoldVertical}
            label={whole ? "Show only the changes" : "Show the whole file"}
            busy={wide.loading}
            onClick={() => setWhole(!whole)}
          />
        )}
        {actions}
        {marks && (
          <label className="row small muted file-read">
            <input type="checkbox" checked={isRead} onChange={() => markInView(section.current, marks, patch)} />
            Read
          </label>
        )}
      </header>
      {open && images}
      {open && shown.hunks && (
        <DiffView
          hunks={shown.hunks}
          split={split && twoSided}
          language={extensionOf(change.path)}
          comments={comments}
          spot={spot}
          action={shown.truncated ? undefined : lineAction}
        />
      )}
      {open && remark && <p className="muted small">{remark}</p>}
      <ErrorText>{wide.error}</ErrorText>
    </section>
  );
}
