import { type Commit, DiffScope } from "@proto/git_pb";
import { ArrowLeft, GitCommitVertical } from "lucide-react";
import { useMemo, useState } from "react";
import { hub } from "@/api/hub";
import { LineCounts } from "@/diff/LineCounts";
import { PatchList } from "@/diff/PatchList";
import { allPatches, type ReadPatches, totalLines } from "@/diff/patches";
import type { Review } from "@/diff/review";
import { age, dateTime, millis } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import type { Checkout } from "@/projects/checkout";
import { RowList } from "@/projects/RowList";
import { Unread } from "@/projects/states";
import { filesChanged, useLive } from "@/projects/useLive";
import { IconButton } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { Empty } from "@/ui/Status";
import { type GraphRow, layOut } from "./graph";

const PAGE = 200;
const ROW = 30;
const LANE = 13;
const MOST_LANES = 10;
const TONES = ["purple", "cyan", "green", "orange", "pink"];

interface Log {
  commits: Commit[];
  nextPageToken: string;
}

/** Pages beyond the first are kept for as long as that stays the same. */
async function readLog(checkout: Checkout, wanted: number, last: Log | undefined, signal: AbortSignal): Promise<Log> {
  const read = (pageToken = "") =>
    hub.git.listCommits({ ...checkout, allBranches: true, pageSize: PAGE, pageToken }, { signal });
  const outline = ({ commits }: Log) => commits.slice(0, PAGE).flatMap(({ id, refs }) => [id, ...refs]);
  let log: Log = await read();
  if (last && outline(last).join() === outline(log).join()) log = last;
  while (log.nextPageToken && log.commits.length < wanted) {
    const { commits, nextPageToken } = await read(log.nextPageToken);
    log = { commits: [...log.commits, ...commits], nextPageToken };
  }
  return log;
}

export function History({ checkout, review }: { checkout: Checkout; review: Review }) {
  const [wanted, setWanted] = useState(PAGE);
  const [chosen, setChosen] = useState<Commit>();
  const now = useNow(60_000);
  const live = useLive<Log>(checkout.hostId, "log", (signal, last) => readLog(checkout, wanted, last, signal));
  const commits = live.value?.commits;
  const graph = useMemo(() => layOut(commits ?? []), [commits]);

  if (!commits) return <Unread what="the history" live={live} />;
  if (commits.length === 0) return <Empty icon={GitCommitVertical} title="No commits yet" />;
  return (
    <div className="git-history">
      <RowList
        label="Commits"
        rows={commits}
        keyOf={(commit) => commit.id}
        onOpen={setChosen}
        onNearEnd={() => {
          if (!live.value?.nextPageToken || wanted > commits.length) return;
          setWanted(commits.length + PAGE);
          filesChanged();
        }}
        draw={({ subject, refs, author, time, parents }, index) => (
          <>
            <Lanes row={graph[index] as GraphRow} merge={parents.length > 1} />
            {refs.slice(0, 3).map((name) => (
              <span
                key={name}
                className={`git-ref truncate ${name === "HEAD" ? "purple" : ""}`}
                title={refs.join(", ")}
              >
                {name}
              </span>
            ))}
            <span className="truncate git-subject">{subject}</span>
            <span className="truncate muted small git-author">{author}</span>
            <span className="muted small git-age">{age(now - millis(time))}</span>
          </>
        )}
      />
      {chosen && (
        <CommitView
          key={chosen.id}
          checkout={checkout}
          review={review}
          commit={chosen}
          onBack={() => setChosen(undefined)}
        />
      )}
    </div>
  );
}

function Lanes({ row: { lane, passing, arriving, leaving }, merge }: { row: GraphRow; merge: boolean }) {
  const x = (at: number) => (Math.min(at, MOST_LANES) + 0.5) * LANE;
  const tone = (at: number) => TONES[at % TONES.length];
  const curve = (at: number, y: number) => `M${x(lane)} ${ROW / 2}Q${x(at)} ${ROW / 2} ${x(at)} ${y}`;
  const lines = [
    ...passing.map((at) => [at, `M${x(at)} 0V${ROW}`] as const),
    ...arriving.map((at) => [at, curve(at, 0)] as const),
    ...leaving.map((at) => [at, curve(at, ROW)] as const),
  ];
  const width = x(Math.max(lane, ...lines.map(([at]) => at))) + LANE / 2;
  return (
    <svg className="git-lanes" width={width} height={ROW} aria-hidden="true">
      {lines.map(([at, path], index) => (
        <path key={index} className={tone(at)} d={path} />
      ))}
      <circle className={tone(lane)} cx={x(lane)} cy={ROW / 2} r={3.5} fill={merge ? "var(--pane)" : "currentColor"} />
    </svg>
  );
}

interface CommitProps {
  checkout: Checkout;
  review: Review;
  commit: Commit;
  onBack: () => void;
}

function CommitView({ checkout, review, commit, onBack }: CommitProps) {
  const read: ReadPatches = (query, signal) =>
    allPatches(hub.git.readGitDiff({ ...checkout, scope: DiffScope.COMMIT, commit: commit.id, ...query }, { signal }));
  const live = useLive(checkout.hostId, commit.id, (signal) => read({}, signal), { once: true });
  const short = commit.id.slice(0, 7);
  return (
    <section className="tool-scroll git-detail" aria-label={`Commit ${short}`}>
      <header>
        <IconButton icon={ArrowLeft} label="Back to the commits" onClick={onBack} />
        <div className="stack">
          <h3 className="verbatim">{commit.subject}</h3>
          {commit.body && <p className="verbatim muted">{commit.body}</p>}
          <p className="row wrap muted small">
            {commit.author} · {dateTime(commit.time)} · <code>{short}</code>
            <CopyButton text={commit.id} label="Copy the commit's id" />
            <LineCounts {...totalLines(live.value ?? [])} />
          </p>
        </div>
      </header>
      {live.value ? (
        <PatchList patches={live.value} read={read} review={review} diff={`commit ${short}`} />
      ) : (
        <Unread what="the commit" live={live} />
      )}
    </section>
  );
}
