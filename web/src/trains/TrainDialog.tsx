import { TaskState } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { TrainFront } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { useCardsIn } from "@/board/api";
import { cardTitle } from "@/board/words";
import { absenceOf } from "@/data/hostWords";
import { useProjectNames } from "@/data/projectNames";
import { hosts, rowsOf, useRow, useTable, works } from "@/data/tables";
import { openPullOf } from "@/pulls/words";
import { aboveOf, belowOf } from "@/stacks/order";
import { Button } from "@/ui/Button";
import { Dialog, FormDialog, showDialog } from "@/ui/Dialog";
import { Field, Select } from "@/ui/Field";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { Candidate, mergeOf } from "./Candidate";
import { ableIn, FEWEST, fullLinesOf, isReady, type Line, lineKeyOf, linesOf, MOST, obstacleOf } from "./lines";
import { ProgressDialog } from "./Progress";
import "./trains.css";

const TITLE = "Merge together";

/** Whether it is still all that it was when it was chosen. */
function isAsShown(shown: Work, now: Work | undefined): boolean {
  if (!now || !isReady(now) || lineKeyOf(now) !== lineKeyOf(shown)) return false;
  return now.verification?.commit === shown.verification?.commit && openPullOf(now)?.url === openPullOf(shown)?.url;
}

/** Each is kept as it was when it was ticked, so a commit that comes after is never merged unseen. */
export default function TrainDialog({ projectId, first }: { projectId?: string; first?: Work }) {
  const { rows: all, loaded, error } = useTable(works);
  const cards = useCardsIn([TaskState.REVIEW], projectId);
  const [chosen, setChosen] = useState(() => (first ? [...belowOf(first, rowsOf(works)), first] : []));
  const [wantedKey, setWantedKey] = useState<string>();
  const names = useProjectNames();
  const full = fullLinesOf(all, projectId);
  const chosenKey = chosen[0] && lineKeyOf(chosen[0]);
  const line = chosenKey
    ? linesOf(all).find(({ key }) => key === chosenKey)
    : (full.find(({ key }) => key === wantedKey) ?? full[0]);
  const ready = line?.ready ?? [];
  const sample = chosen[0] ?? ready[0];
  const host = useRow(hosts, sample?.hostId);

  if (!loaded || !cards.value) {
    return (
      <Dialog title={TITLE} wide>
        <Loading what="what is ready" error={error || cards.error} />
      </Dialog>
    );
  }
  if (!sample) {
    return (
      <Dialog title={TITLE} wide>
        <Empty icon={TrainFront} title="Fewer than two are ready">
          <p>Worktrees and cards can be merged together once they have passed their checks, and have one target.</p>
        </Empty>
      </Dialog>
    );
  }

  const cardOf = ({ id }: Work) => cards.value?.find((card) => card.id === id);
  const shownOf = ({ id }: Work) => chosen.find((each) => each.id === id);
  const hasChanged = (shown: Work) =>
    !isAsShown(
      shown,
      all.find(({ id }) => id === shown.id),
    );
  const add = (some: Work[]) => setChosen([...chosen, ...some.filter((work) => !shownOf(work))]);
  function remove(work: Work) {
    const going = [work, ...aboveOf(work, chosen)].map(({ id }) => id);
    setWantedKey(chosenKey);
    setChosen(chosen.filter(({ id }) => !going.includes(id)));
  }
  function obstacleFor(work: Work): string {
    const raceId = cardOf(work)?.raceId;
    const rival = raceId && chosen.some((other) => other.id !== work.id && cardOf(other)?.raceId === raceId);
    return rival ? "Another attempt of its race is chosen." : obstacleOf(work, ready);
  }
  // Only a person picks among a race's attempts.
  const isAttempt = (work: Work) => [...belowOf(work, ready), work].some((each) => cardOf(each)?.raceId);
  const unchosen = (line ? ableIn(line) : []).filter((work) => !shownOf(work) && !isAttempt(work));
  const listed = [...ready, ...chosen.filter(({ id }) => !ready.some((work) => work.id === id))];
  const stuck = chosen.some((work) => hasChanged(work) || obstacleFor(work));

  async function merge(form: FormData) {
    const { worktrees } = await hub.work.mergeTogether({ merges: chosen.map((work) => mergeOf(work, form)) });
    const train = worktrees[0]?.merge?.train;
    if (train) showDialog(<ProgressDialog train={train} answered={worktrees} />);
  }
  const nameOf = ({ projectId: id, target, throughPulls }: Line) =>
    `${names.get(id)}: ${target}${throughPulls ? ", through pull requests" : ""}`;
  const others = full.filter(({ key }) => key !== line?.key);
  return (
    <FormDialog
      title={`${TITLE} into ${sample.target}`}
      description={
        openPullOf(sample)
          ? `They are checked together, and then ${sample.forgeName} merges each one's pull request in turn.`
          : "They are checked together, and land together. One that breaks the checks is left behind and sent back."
      }
      action={chosen.length < FEWEST ? "Merge" : `Merge these ${chosen.length}`}
      wide
      disabled={chosen.length < FEWEST || chosen.length > MOST || stuck}
      onSubmit={merge}
    >
      {line && others.length > 0 && (
        <Field label="Into">
          <Select
            value={line.key}
            choices={[line, ...others].map((each) => ({ value: each.key, name: nameOf(each) }))}
            onChange={(key) => {
              setChosen([]);
              setWantedKey(key);
            }}
          />
        </Field>
      )}
      <div className="row">
        <span className="muted" role="status">
          {chosen.length < FEWEST ? "Choose two or more." : `${chosen.length} chosen. Truss orders them.`}
        </span>
        <Button className="end" disabled={unchosen.length === 0} onClick={() => add(unchosen)}>
          Choose all
        </Button>
      </div>
      <ul className="train-candidates" aria-label="Ready to merge">
        {listed.map((work) => {
          const [shown, card] = [shownOf(work), cardOf(work)];
          return (
            <Candidate
              key={work.id}
              work={shown ?? work}
              title={card ? cardTitle(card) : work.title || work.branch}
              chosen={!!shown}
              obstacle={shown && hasChanged(shown) ? CHANGED : obstacleFor(work)}
              onChange={(wanted) => (wanted ? add([...belowOf(work, ready), work]) : remove(work))}
            />
          );
        })}
      </ul>
      {host && !host.online && (
        <p className="orange">
          {host.name} {absenceOf(host)}, so their files cannot be shown, and nothing is merged until it is back.
        </p>
      )}
      <ErrorText>{chosen.length > MOST ? `Choose at most ${MOST}.` : ""}</ErrorText>
    </FormDialog>
  );
}

const CHANGED = "It has changed since you chose it. Untick it, and review it again: your message is kept.";
