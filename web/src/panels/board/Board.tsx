import type { Column } from "@proto/task_pb";
import { CircleAlert, Link2, MessagesSquare, Plus, SquareKanban } from "lucide-react";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { cardChanges, tasks } from "@/board/api";
import { BoardBar } from "@/board/BoardBar";
import { NewCard } from "@/board/CardForm";
import { RISK_CHOICES } from "@/board/words";
import { projects, rowsOf, sessions } from "@/data/tables";
import { Chooser } from "@/insight/Choosers";
import { recentFirst } from "@/projects/checkout";
import { newChat } from "@/sessions/actions";
import { openChat } from "@/sessions/open";
import { type PanelProps, usePanel } from "@/shell/panel";
import { useWatched } from "@/shell/useWatched";
import { OfferNote, TrainNotes } from "@/trains/TrainNotes";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Input } from "@/ui/Field";
import { Empty, Loading } from "@/ui/Status";
import "@/ui/Lanes.css";
import { Columns } from "./Columns";

const FIRST_CARDS = 25;
const MORE_CARDS = 100;

/** Beside the board: the project's latest manager, or else a new one. */
function openManager(projectId?: string): void {
  const managers = rowsOf(sessions).filter((chat) => chat.manager && !chat.parentId && !chat.archived);
  const [latest] = recentFirst(managers.filter((chat) => !projectId || chat.projectId === projectId));
  const checkout = rowsOf(projects).find(({ id }) => id === projectId)?.checkouts[0];
  if (latest) openChat(latest.id, "right");
  else newChat({ manager: true, placement: "right", hostId: checkout?.hostId, folder: checkout?.path });
}

export default function Board({ params }: PanelProps) {
  const { setParams } = usePanel();
  const operator = useIsOperator();
  const { project: projectId, label, risk, text = "" } = params;
  const filter = { projectId, label, risk: Number(risk) || 0, text };
  const [pages, setPages] = useState<Partial<Record<Column, number>>>({});
  const { value, error, reload } = useWatched(cardChanges, JSON.stringify(filter), async (signal) => {
    const board = await tasks.getBoard({ filter, pageSize: FIRST_CARDS }, { signal });
    for (const page of board.columns) {
      for (let left = pages[page.column] ?? 0; left > 0 && page.nextPageToken; left--) {
        const request = { filter, column: page.column, pageToken: page.nextPageToken, pageSize: MORE_CARDS };
        const next = await tasks.listTasks(request, { signal });
        page.tasks.push(...next.tasks);
        page.nextPageToken = next.nextPageToken;
      }
    }
    return board;
  });
  function showMore(column: Column) {
    setPages({ ...pages, [column]: (pages[column] ?? 0) + 1 });
    reload();
  }
  const add = (chain: boolean) => () => showDialog(<NewCard projectId={projectId} chain={chain} />);
  const labels = value?.labels ?? (label ? [label] : []);

  return (
    <div className="tool">
      <BoardBar view="board" project={projectId}>
        <Chooser
          label="Labels"
          choices={labels.map((value) => ({ value }))}
          value={label}
          onChange={(label) => setParams({ label })}
        />
        <Chooser label="Risks" choices={RISK_CHOICES} value={risk} onChange={(risk) => setParams({ risk })} />
        <Input
          type="search"
          aria-label="Find a card"
          placeholder="Find a card"
          defaultValue={text}
          onChange={(event) => setParams({ text: event.target.value || undefined })}
        />
        {operator && (
          <span className="row end">
            <Button icon={MessagesSquare} onClick={() => openManager(projectId)}>
              Manager
            </Button>
            <Button icon={Link2} onClick={add(true)}>
              New chain
            </Button>
            <Button variant="primary" icon={Plus} onClick={add(false)}>
              New card
            </Button>
          </span>
        )}
      </BoardBar>
      <OfferNote projectId={projectId} />
      <TrainNotes projectId={projectId} />
      {!value && !error && <Loading what="the board" />}
      {error && (
        <Empty icon={CircleAlert} title="Could not read the board">
          <p>{error}</p>
        </Empty>
      )}
      {value &&
        (value.board?.counts.some(({ count }) => count > 0) ? (
          <Columns pages={value.columns} onMore={showMore} />
        ) : (
          <Empty icon={SquareKanban} title="No cards yet">
            <p>An agent works on a card in a branch of its own. Checks prove the work, and you merge it.</p>
          </Empty>
        ))}
    </div>
  );
}
