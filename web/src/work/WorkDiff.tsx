/** A worktree's changes against its target. */

import type { Look } from "@proto/reading_pb";
import type { Verification } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { FileDiff, FolderClock } from "lucide-react";
import { useEffect } from "react";
import { createPortal } from "react-dom";
import { hub } from "@/api/hub";
import { sessions, useTable } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { PatchList } from "@/diff/PatchList";
import { type ReadPatches, totalLines } from "@/diff/patches";
import { ReviewBar } from "@/diff/ReviewBar";
import { reveal, useRevealed } from "@/diff/reveal";
import { dateTime, plural } from "@/lib/format";
import { OpenFileButton } from "@/projects/OpenFileButton";
import { OnHost, Unread } from "@/projects/states";
import { filesChanged, useLive } from "@/projects/useLive";
import { foldOf, useGuide } from "@/reading/guide";
import { keyOf, useNotedLook, useSince } from "@/reading/looks";
import { useMarks } from "@/reading/marks";
import { Pointers } from "@/reading/Pointers";
import { readPatches, readShown, type Shown, useCommentedPaths } from "@/reading/shown";
import { titleOf } from "@/sessions/status";
import { Segments } from "@/ui/Segments";
import { Empty, ErrorText } from "@/ui/Status";
import { ENDED, hasOwnFolder, IN_REVIEW, shortCommit } from "./words";
import "./work.css";

interface Props {
  work: Work;
  /** The path of a file to bring into view. */
  wanted?: string;
  /** For where nothing would send them. */
  withoutComments?: boolean;
  /** Where its pointers go, if that is not just above it. */
  lead?: HTMLElement | null;
}

/** The commit that would be merged, once there is one; until then, its folder as it is. It goes in something that scrolls. */
export function WorkDiff(props: Props) {
  const { work } = props;
  const { state, verification, merge } = work;
  if (state === WorkState.PREPARING || state === WorkState.FAILED) return <NoFolder work={work} />;
  const ofFolder = !ENDED.includes(state) && !IN_REVIEW.includes(state) && hasOwnFolder(work);
  const mergedUnchecked = merge?.elsewhere && merge.reviewedCommit !== verification?.commit;
  if (!ofFolder && (!verification?.commit || mergedUnchecked)) {
    return (
      <Empty icon={FileDiff} title={work.summary}>
        <p>Truss has not checked its latest work, so there is no diff to show.</p>
      </Empty>
    );
  }
  const hostId = ofFolder ? work.folderHostId : work.hostId;
  return (
    <OnHost hostId={hostId} what="the changes">
      <Patches key={work.id} {...props} hostId={hostId} checked={ofFolder ? undefined : verification} />
    </OnHost>
  );
}

interface Read extends Shown {
  /** What it was read for. */
  key: string;
  /** Absent if it is its folder's. */
  commit?: string;
  /** The earlier look that it was asked to leave out. */
  since?: Look;
}

const VIEWS = { new: "Since you looked", all: "Whole diff" };

/** The last diff stays up while the next is read, so a comment that is being typed is not cut off. */
function Patches(props: Props & { hostId: string; checked?: Verification }) {
  const { work, wanted, withoutComments, lead, hostId, checked } = props;
  const { id: worktreeId, root, folder, folderHostId, state, status, target, reading } = work;
  const { base, commit } = checked ?? {};
  const ended = ENDED.includes(state);
  const { since, showWhole } = useSince(work);
  const source = checked ? { hostId, root, base, commit } : { hostId, worktreeId };
  const commented = useCommentedPaths(worktreeId);
  const key = JSON.stringify([base, commit, since && [keyOf(since), commented]]);
  const live = useLive<Read>(hostId, worktreeId, async (signal, last) =>
    checked && last?.key === key
      ? last
      : { ...(await readShown(source, since, commented, signal)), key, commit, since },
  );
  useEffect(filesChanged, [key, status?.commit, status?.fileCount, status?.added, status?.removed, target]);

  const diff = live.error && live.value?.key !== key ? undefined : live.value;
  const guide = useGuide(work, checked, checked || diff ? keyOf(diff?.look) : null);
  const marks = useMarks(work);
  useNotedLook(worktreeId, ended ? undefined : diff?.look);
  // A spot is numbered as in the whole diff.
  const [spot, forgetSpot] = useRevealed(worktreeId);
  const lacksWanted = !!wanted && !!diff?.partial && !diff.patches.some(({ change }) => change.path === wanted);
  useEffect(() => void (spot && showWhole(true)), [spot]);
  useEffect(() => void (since && forgetSpot()), [keyOf(since)]);
  useEffect(() => void (lacksWanted && showWhole(true)), [wanted, !diff]);

  if (!diff) return <Unread what="the changes" live={live} />;
  const { patches, commit: shown, partial, unchanged } = diff;
  if (patches.length === 0 && !partial) {
    return (
      <Empty icon={FileDiff} title="No changes yet">
        <p>All that differs from {target} shows here as it is written, committed or not.</p>
      </Empty>
    );
  }
  const read: ReadPatches = async (query, signal) => {
    const isWhole = query.paths?.some((path) => unchanged.includes(path));
    return (await readPatches(source, { ...query, since: isWhole ? undefined : diff.since }, signal)).patches;
  };
  const changed = patches.filter(({ change }) => !unchanged.includes(change.path));
  const pointers = <Pointers guide={guide} onShow={(pointer) => reveal(worktreeId, pointer)} />;
  const readCount = patches.filter(marks.isRead).length;
  return (
    <>
      {lead ? createPortal(pointers, lead) : <div className="diff-pointers">{pointers}</div>}
      {reading?.look && (
        <div className="row wrap diff-since">
          <Segments
            label="Which changes"
            value={since ? "new" : "all"}
            choices={VIEWS}
            onChange={(view) => showWhole(view === "all")}
          />
          <span className="small muted">
            {diff.since && !partial
              ? "Its host lacks what you saw, so this is all of it."
              : `You last looked on ${dateTime(reading.lookTime)}.`}
          </span>
        </div>
      )}
      <p className="row diff-summary">
        <b>
          {plural(changed.length, "file")} changed{partial && " since then"}
        </b>
        <span className="truncate muted">
          {shown && `in ${shortCommit(shown)}, ${state === WorkState.MERGED ? "merged" : "as checked"}`}
          {!shown && !!status?.uncommitted && `${status.uncommitted} not committed`}
        </span>
        {readCount > 0 && <span className="tag">{readCount} read</span>}
        <LineCounts {...totalLines(changed)} />
      </p>
      <ErrorText>{live.error}</ErrorText>
      <PatchList
        patches={patches}
        read={read}
        review={withoutComments || ended ? undefined : worktreeId}
        wanted={wanted}
        spot={partial ? undefined : spot}
        foldOf={(path) => (unchanged.includes(path) ? "seen before" : foldOf(guide, path))}
        marks={ended ? undefined : marks}
        actions={(change) =>
          hasOwnFolder(work) && <OpenFileButton checkout={{ hostId: folderHostId, root: folder }} change={change} />
        }
      />
    </>
  );
}

export function NoFolder({ work: { state, summary } }: { work: Work }) {
  return (
    <Empty icon={FolderClock} title={summary}>
      <p>
        {state === WorkState.PREPARING
          ? "Its host is making the branch and the folder. Prompts wait until that is done."
          : "It has no folder now. The next prompt makes one."}
      </p>
    </Empty>
  );
}

/** Sends its comments to its card's agent, or to one of its chats: by default `sessionId`. */
export function WorkComments({
  work: { id: worktreeId, taskId, sessionIds },
  sessionId,
}: {
  work: Work;
  sessionId?: string;
}) {
  const chats = useTable(sessions)
    .rows.filter(({ id }) => sessionIds.includes(id))
    .sort((a, b) => Number(b.id === sessionId) - Number(a.id === sessionId))
    .map((chat) => ({ value: chat.id, name: titleOf(chat) }));
  return (
    <ReviewBar
      review={worktreeId}
      recipients={taskId || chats.length === 0 ? [{ value: "" }] : chats}
      send={(recipient, _, remarkIds) => hub.work.sendWorkBack({ worktreeId, sessionId: recipient, remarkIds })}
    />
  );
}
