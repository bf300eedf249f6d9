import { Column, type Task, TaskState } from "@proto/task_pb";
import type { GetBoardResponse_Page as Page } from "@proto/task_service_pb";
import { type DragEvent, Fragment } from "react";
import { useIsOperator } from "@/api/device";
import { CardMenu, dropRefusal } from "@/board/actions";
import { Facts, Standing, Tags } from "@/board/CardFace";
import { COLUMNS, isOnItsWay } from "@/board/words";
import { PullStanding } from "@/pulls/PullStanding";
import { PanelLink } from "@/shell/PanelLink";
import { Button } from "@/ui/Button";
import { useCarrying } from "./useCarrying";

// The column's name says as much.
const PLAIN = [TaskState.BACKLOG, TaskState.PLANNED, TaskState.REVIEW, TaskState.BLOCKED, TaskState.COMPLETE];

export function Columns({ pages, onMore }: { pages: Page[]; onMore: (column: Column) => void }) {
  const operator = useIsOperator();
  const { box, carried, carry, putDown, onKey } = useCarrying(pages, operator);

  function dragOver(event: DragEvent<HTMLElement>, { column }: Page) {
    if (!carried) return;
    event.preventDefault();
    const below = [...event.currentTarget.querySelectorAll<HTMLElement>("[data-task]")].find((card) => {
      const { top, height } = card.getBoundingClientRect();
      return event.clientY < top + height / 2;
    });
    const before = below?.dataset.task ?? "";
    if (column !== carried.column || before !== carried.before) carry({ ...carried, column, before });
  }
  const refusal = carried && dropRefusal(carried.task, carried.column);
  return (
    <>
      <div ref={box} className="board card-columns">
        {pages.map((page) => {
          const { column, tasks, count, nextPageToken } = page;
          const target = carried?.column === column;
          const gap = (before: string) =>
            target && !refusal && carried.before === before && <li className="board-gap" />;
          return (
            <section
              key={column}
              className="board-column"
              aria-label={COLUMNS.get(column)}
              data-column={column}
              data-empty={count === 0}
              data-drop={carried && (dropRefusal(carried.task, column) ? "closed" : target ? "target" : "open")}
              onDragEnter={(event) => dragOver(event, page)}
              onDragOver={(event) => dragOver(event, page)}
              onDrop={putDown}
            >
              <h3 className="row">
                <span className="truncate">{COLUMNS.get(column)}</span>
                <span className={count > 0 && column === Column.NEEDS_APPROVAL ? "orange" : "faint"}>
                  {count.toLocaleString("en")}
                </span>
              </h3>
              <ul>
                {tasks.map((task, index) => (
                  <Fragment key={task.id}>
                    {gap(task.id)}
                    <li
                      className="stack board-card"
                      data-task={task.id}
                      data-carried={carried?.task.id === task.id}
                      draggable={operator}
                      onDragStart={(event) => {
                        event.dataTransfer.setData("text/plain", task.title);
                        carry({ task, column, before: task.id });
                      }}
                      onDragEnd={() => carry(undefined)}
                      onKeyDown={(event) => onKey(event, task)}
                    >
                      <Card task={task} tabIndex={index === 0 ? 0 : -1} />
                    </li>
                  </Fragment>
                ))}
                {gap("")}
                {nextPageToken && (
                  <li>
                    <Button variant="quiet" onClick={() => onMore(column)}>
                      Show more
                    </Button>
                  </li>
                )}
              </ul>
            </section>
          );
        })}
      </div>
      {operator && (
        <p className={`small truncate board-hint ${refusal ? "orange" : "faint"}`} role="status">
          {carried
            ? `${COLUMNS.get(carried.column)}: ${refusal || "drop it here, or press Esc."}`
            : "Drag a card, or press Space to pick it up, the arrows to carry it, and Space to drop it."}
        </p>
      )}
    </>
  );
}

function Card({ task, tabIndex }: { task: Task; tabIndex: number }) {
  return (
    <>
      <PanelLink name="card" params={{ task: task.id }} className="board-title" draggable={false} tabIndex={tabIndex}>
        {task.title}
      </PanelLink>
      <CardMenu task={task} tabIndex={-1} />
      {(!PLAIN.includes(task.state) || isOnItsWay(task)) && <Standing task={task} />}
      <PullStanding pull={task.pull} />
      {task.reason && (
        <p className={`small board-reason ${task.state === TaskState.BLOCKED ? "red" : "muted"}`}>{task.reason}</p>
      )}
      <Tags task={task} />
      <Facts task={task} />
    </>
  );
}
