import { allPages } from "@/api/reading";
import { cardChanges, tasks } from "@/board/api";
import { useProjectNames } from "@/data/projectNames";
import { Meter, Unreported } from "@/insight/figures";
import { dollars, duration } from "@/lib/format";
import { useWatched } from "@/shell/useWatched";
import { Section } from "@/ui/Page";
import { Loading } from "@/ui/Status";

export function Scoreboard({ projectId }: { projectId?: string }) {
  const names = useProjectNames();
  const { value, error } = useWatched(cardChanges, `${projectId}`, async (signal) => {
    const pages = await allPages((page) => tasks.listScores({ ...page, projectId }, { signal }));
    return pages.flatMap((page) => page.scores);
  });
  const scores = value?.toSorted(
    (a, b) => a.projectId.localeCompare(b.projectId) || b.wins / b.races - a.wins / a.races,
  );
  return (
    <Section
      title="Scoreboard"
      description="Who wins each project's races. Time and cost are the means of its attempts."
    >
      {!scores && <Loading what="the scores" error={error} />}
      {scores?.length === 0 && <p className="muted">No race has had a winner yet. Choose Race… on a card.</p>}
      {!!scores?.length && (
        <table className="data-table" aria-label="Scoreboard">
          <thead>
            <tr>
              {["Agent", "Won", "Passed", "Time", "Cost"].map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {scores.map(({ projectId, harness, model, races, wins, passes, meanSeconds, meanCostUsd }) => (
              <tr key={`${projectId} ${harness} ${model}`}>
                <th scope="row">
                  {harness} <span className="muted">{model}</span>
                  <span className="faint"> in {names.get(projectId)}</span>
                  <Meter share={wins / races} />
                </th>
                <td>
                  {wins} of {races}
                </td>
                <td>{passes}</td>
                <td>{duration(meanSeconds * 1000)}</td>
                <td>{meanCostUsd === undefined ? <Unreported /> : dollars(meanCostUsd)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Section>
  );
}
