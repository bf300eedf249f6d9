/** A worktree's changes against its target. */

import type { Verification } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { FileDiff, FolderClock } from "lucide-react";
import { useEffect } from "react";
import { hub } from "@/api/hub";
import { sessions, useTable } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { PatchList } from "@/diff/PatchList";
import { allPatches, type Patch, type ReadPatches, totalLines } from "@/diff/patches";
import { ReviewBar } from "@/diff/ReviewBar";
import { plural } from "@/lib/format";
import { OpenFileButton } from "@/projects/OpenFileButton";
import { OnHost, Unread } from "@/projects/states";
import { filesChanged, useLive } from "@/projects/useLive";
import { titleOf } from "@/sessions/status";
import { Empty, ErrorText } from "@/ui/Status";
import { worktrees } from "./api";
import { ENDED, hasOwnFolder, IN_REVIEW, shortCommit } from "./words";
import "./work.css";

interface Props {
  work: Work;
  /** The path of a file to bring into view. */
  wanted?: string;
  /** For where nothing would send them. */
  withoutComments?: boolean;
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

interface Read {
  patches: Patch[];
  /** Absent if they are its folder's. */
  commit?: string;
  base?: string;
}

/** The last diff stays up while the next is read, so a comment that is being typed is not cut off. */
function Patches({
  work,
  wanted,
  withoutComments,
  hostId,
  checked,
}: Props & { hostId: string; checked?: Verification }) {
  const { id: worktreeId, root, folder, folderHostId, state, status, target } = work;
  const { base, commit } = checked ?? {};
  const source = checked ? { root, base, commit } : { worktreeId };
  const read: ReadPatches = (query, signal) =>
    allPatches(worktrees.readBranchDiff({ hostId, ...source, ...query }, { signal }));
  const isCurrent = (diff?: Read) => diff?.commit === commit && diff?.base === base;
  const live = useLive<Read>(hostId, worktreeId, async (signal, last) =>
    last && checked && isCurrent(last) ? last : { patches: await read({}, signal), commit, base },
  );
  useEffect(filesChanged, [base, commit, status?.commit, status?.fileCount, status?.added, status?.removed, target]);

  if (!live.value || (live.error && !isCurrent(live.value))) return <Unread what="the changes" live={live} />;
  const { patches, commit: shown } = live.value;
  if (patches.length === 0) {
    return (
      <Empty icon={FileDiff} title="No changes yet">
        <p>All that differs from {target} shows here as it is written, committed or not.</p>
      </Empty>
    );
  }
  return (
    <>
      <p className="row diff-summary">
        <b>{plural(patches.length, "file")} changed</b>
        <span className="truncate muted">
          {shown && `in ${shortCommit(shown)}, ${state === WorkState.MERGED ? "merged" : "as checked"}`}
          {!shown && !!status?.uncommitted && `${status.uncommitted} not committed`}
        </span>
        <LineCounts {...totalLines(patches)} />
      </p>
      <ErrorText>{live.error}</ErrorText>
      <PatchList
        patches={patches}
        read={read}
        review={withoutComments || ENDED.includes(state) ? undefined : worktreeId}
        wanted={wanted}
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
