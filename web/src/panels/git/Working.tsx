import { ChangeKind, type FileChange } from "@proto/common_pb";
import { DiffScope, type Discard } from "@proto/git_pb";
import { CircleAlert, CircleCheck, Minus, Plus, Undo2 } from "lucide-react";
import { hub } from "@/api/hub";
import type { Line } from "@/diff/lines";
import { PatchList } from "@/diff/PatchList";
import { allPatches, type Patch, pathsOf, type ReadPatches } from "@/diff/patches";
import type { Review } from "@/diff/review";
import { plural } from "@/lib/format";
import type { Checkout } from "@/projects/checkout";
import { OpenFileButton } from "@/projects/OpenFileButton";
import { Note, Unread } from "@/projects/states";
import { changingFiles, useLive } from "@/projects/useLive";
import { useCommands } from "@/shell/commands";
import { Button, IconButton } from "@/ui/Button";
import { Empty } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import { useMutation } from "@/ui/useMutation";
import { orAsk } from "./anyway";
import { CommitBox } from "./CommitBox";
import { Discarded } from "./Discarded";

const SIDES = {
  staged: { title: "Staged", verb: "Unstage", icon: Minus, scope: DiffScope.STAGED, diff: "staged" },
  unstaged: { title: "Not staged", verb: "Stage", icon: Plus, scope: DiffScope.UNSTAGED, diff: "" },
};
type Side = keyof typeof SIDES;

function readerOf(checkout: Checkout, side: Side): ReadPatches {
  return (query, signal) =>
    allPatches(hub.git.readGitDiff({ ...checkout, scope: SIDES[side].scope, ...query }, { signal }));
}

async function readWork(checkout: Checkout, signal: AbortSignal) {
  const status = await hub.git.getGitStatus(checkout, { signal });
  async function withLines(side: Side): Promise<Patch[]> {
    const patches = status[side].length > 0 ? await readerOf(checkout, side)({}, signal) : [];
    const byPath = new Map(patches.map((patch) => [patch.change.path, patch]));
    return status[side].map((change) => byPath.get(change.path) ?? { change });
  }
  const [staged, unstaged] = await Promise.all([withLines("staged"), withLines("unstaged")]);
  return { ...status, staged, unstaged };
}

const isSettled = ({ kind }: FileChange) => kind !== ChangeKind.CONFLICTED;

/** What is not committed yet. */
export function Working({ checkout, review }: { checkout: Checkout; review: Review }) {
  const live = useLive(checkout.hostId, "work", (signal) => readWork(checkout, signal));
  const { error, run } = useMutation();
  const move = (side: Side, change?: FileChange) =>
    run(() =>
      orAsk("CONFLICT_MARKERS", "Stage", (allowMarkers) =>
        hub.git.stageFiles({ ...checkout, paths: change && pathsOf(change), unstage: side === "staged", allowMarkers }),
      ),
    );
  function moveLines(side: Side, { path, oldPath }: FileChange, chosen: Line[]) {
    const lines = chosen.map(({ before, after, text }) => ({ removed: !after, number: after ?? before, text }));
    run(() => changingFiles(hub.git.stageLines({ ...checkout, path, oldPath, lines, unstage: side === "staged" })));
  }
  const undo = ({ id }: Discard) => run(() => changingFiles(hub.git.undoDiscard({ ...checkout, discardId: id })));
  const discard = ({ path }: FileChange) =>
    run(async () => {
      const { discard } = await changingFiles(hub.git.discardChanges({ ...checkout, path }));
      if (discard) toast(`Discarded the changes to ${path}.`, () => undo(discard));
    });
  const work = live.value;
  const sides = (["staged", "unstaged"] as const).filter((side) => work?.[side].length);
  useCommands(
    sides.map((side) => {
      const { verb, icon } = SIDES[side];
      return { title: `${verb} all changes`, group: "Git", icon, run: () => move(side) };
    }),
  );

  if (!work) return <Unread what="the changes" live={live} />;
  return (
    <>
      <CommitBox
        checkout={checkout}
        staged={work.staged.length}
        head={work.head}
        operation={work.operation}
        prepared={work.preparedMessage}
      />
      {(error || live.error) && (
        <Note icon={CircleAlert} tone="red">
          {error || live.error}
        </Note>
      )}
      <div className="tool-scroll">
        {sides.length === 0 && work.operation !== "merge" && (
          <Empty icon={CircleCheck} title="Nothing to commit">
            <p>The files match the last commit. Changes show here as you or an agent make them.</p>
          </Empty>
        )}
        {sides.map((side) => {
          const { title, verb, icon, diff } = SIDES[side];
          return (
            <section key={side} aria-label={title}>
              <header className="row git-heading">
                <h3>{title}</h3>
                {work[side].length}
                <Button className="end" variant="quiet" onClick={() => move(side)}>
                  {verb} all
                </Button>
              </header>
              <PatchList
                patches={work[side]}
                read={readerOf(checkout, side)}
                review={review}
                diff={diff}
                lineAction={(change) =>
                  isSettled(change) ? { verb, run: (lines) => moveLines(side, change, lines) } : undefined
                }
                actions={(change) => (
                  <>
                    <OpenFileButton checkout={checkout} change={change} />
                    {side === "unstaged" && isSettled(change) && (
                      <IconButton
                        icon={Undo2}
                        label={`Discard the changes to ${change.path}`}
                        onClick={() => discard(change)}
                      />
                    )}
                    <IconButton icon={icon} label={`${verb} ${change.path}`} onClick={() => move(side, change)} />
                  </>
                )}
              />
            </section>
          );
        })}
        {work.omitted > 0 && <p className="git-heading">{plural(work.omitted, "more file")} not listed</p>}
        <Discarded discards={work.discards} onUndo={undo} />
      </div>
    </>
  );
}
