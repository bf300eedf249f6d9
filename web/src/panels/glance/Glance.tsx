import { Column, type Task, TaskState } from "@proto/task_pb";
import { cardChanges, tasks } from "@/board/api";
import { BoardBar } from "@/board/BoardBar";
import { Facts, Standing, Tags } from "@/board/CardFace";
import { COLUMNS, cardTitle } from "@/board/words";
import { Figures } from "@/insight/figures";
import { age, millis } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import type { PanelProps } from "@/shell/panel";
import { useWatched } from "@/shell/useWatched";
import { Loading } from "@/ui/Status";
import "./Glance.css";

const CARDS_A_COLUMN = 8;
const GROUPS = {
  "Needs you": [Column.NEEDS_APPROVAL, Column.BLOCKED],
  "At work": [Column.IN_PROGRESS, Column.VERIFYING],
  Waiting: [Column.PLANNED],
  "To review": [Column.REVIEW],
  "Just merged": [Column.COMPLETE],
};

export default function Glance({ params: { project: projectId } }: PanelProps) {
  const { value, error } = useWatched(cardChanges, `${projectId}`, async (signal) => {
    // A card that was never run needs nobody.
    const states = Object.values(TaskState).filter((it) => typeof it === "number" && it > TaskState.PLANNED);
    const shown = { filter: { projectId, states: states.map(Number) }, pageSize: CARDS_A_COLUMN };
    const read = [{ filter: { projectId }, countsOnly: true }, shown].map((it) => tasks.getBoard(it, { signal }));
    const [all, active] = await Promise.all(read);
    return { all: all?.columns ?? [], active: active?.columns ?? [] };
  });
  return (
    <div className="tool">
      <BoardBar view="glance" project={projectId} />
      {!value && <Loading what="the board" error={error} />}
      {value && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div className="stack tool-scroll glance" tabIndex={0}>
          <Figures
            values={Object.fromEntries(value.all.map((it) => [COLUMNS.get(it.column), it.count.toLocaleString("en")]))}
          />
          <div className="glance-groups">
            {Object.entries(GROUPS).map(([title, columns]) => {
              const pages = value.active.filter(({ column }) => columns.includes(column));
              const cards = pages.flatMap((page) => page.tasks);
              const more = pages.reduce((sum, { count }) => sum + count, 0) - cards.length;
              return (
                <section key={title} className="stack" aria-label={title}>
                  <h3>{title}</h3>
                  <ul className="stack">
                    {cards.map((task) => (
                      <Tile key={task.id} task={task} />
                    ))}
                  </ul>
                  <p className="faint">{more > 0 ? `and ${more} more` : cards.length === 0 && "Nothing"}</p>
                </section>
              );
            })}
          </div>
        </div>
      )}
    </div>
  );
}

function Tile({ task }: { task: Task }) {
  return (
    <li className="stack box">
      <b>{cardTitle(task)}</b>
      <span className="row">
        <Standing task={task} />
        <span className="end small faint">{age(useNow(30_000) - millis(task.stateTime))}</span>
      </span>
      {(task.reason || task.note) && <p className="small muted">{task.reason || task.note}</p>}
      <Tags task={task} />
      <Facts task={task} />
    </li>
  );
}
