import { type Board, type Task, TaskAction, TaskState } from "@proto/task_pb";
import { ExternalLink, MessageSquare, SlidersHorizontal } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { CardMenu, cardCommands } from "@/board/actions";
import { tasks, useBoard, useCardsIn } from "@/board/api";
import { BoardBar } from "@/board/BoardBar";
import { Standing } from "@/board/CardFace";
import { cardTitle, UNDER_WAY } from "@/board/words";
import { hosts, useRow, useTable } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { Figures } from "@/insight/figures";
import { touched } from "@/lib/edits";
import { dollars, millis, plural, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { openChat } from "@/sessions/open";
import { runCommand } from "@/shell/commands";
import { PanelLink } from "@/shell/PanelLink";
import type { PanelProps } from "@/shell/panel";
import { MergeTogetherButton } from "@/trains/open";
import { TrainNotes } from "@/trains/TrainNotes";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Page, Section } from "@/ui/Page";
import { Loading } from "@/ui/Status";
import { Worktrees } from "./Worktrees";

export default function Runs({ params }: PanelProps) {
  const operator = useIsOperator();
  const board = useBoard();
  const { value, error } = useCardsIn(UNDER_WAY, params.project);
  const runs = value
    ?.filter(({ state }) => state !== TaskState.RACING)
    .toSorted((a, b) => UNDER_WAY.indexOf(a.state) - UNDER_WAY.indexOf(b.state));
  const known = useTable(hosts).rows;
  return (
    <div className="tool">
      <BoardBar view="runs" project={params.project}>
        <MergeTogetherButton projectId={params.project} />
      </BoardBar>
      <TrainNotes projectId={params.project} />
      <Page>
        {board && (
          <div className="row wrap">
            <Figures
              values={{
                running: `${board.running} of ${board.limits?.maxRunning}`,
                critical: `${board.runningCritical} of ${board.limits?.maxCritical}`,
                waiting: board.queued,
              }}
            />
            {operator && (
              <Button className="end" icon={SlidersHorizontal} onClick={() => showDialog(<Caps board={board} />)}>
                Caps
              </Button>
            )}
          </div>
        )}
        <Section title="Under way">
          {!runs && <Loading what="the runs" error={error} />}
          {runs?.length === 0 && <p className="muted">Nothing is running. Run a card from the board.</p>}
          {!!runs?.length && (
            <List label="Runs">
              {runs.map((task) => (
                <Run key={task.id} task={task} />
              ))}
            </List>
          )}
        </Section>
        {operator && known.map((host) => <Worktrees key={host.id} host={host} />)}
      </Page>
    </div>
  );
}

function Run({ task }: { task: Task }) {
  const now = useNow(1000);
  const { dispatch, lease, costUsd } = task;
  const host = useRow(hosts, dispatch?.hostId);
  const approve = cardCommands(task).find(({ action }) => action === TaskAction.APPROVE);
  const facts = [
    dispatch?.harness ? `${dispatch.harness} on ${host?.name ?? "a pool"}` : "Outside Truss",
    wholeSeconds(now - millis(dispatch?.time)),
    lease?.retries && plural(lease.retries, "retry", "retries"),
    lease?.resumeTime && `goes on in ${wholeSeconds(millis(lease.resumeTime) - now)}`,
    costUsd !== undefined && dollars(costUsd),
  ];
  return (
    <ListRow
      icon={dispatch?.harness ? <HarnessBadge {...dispatch} /> : <ExternalLink />}
      title={
        <PanelLink name="card" params={{ task: task.id }}>
          {cardTitle(task)}
        </PanelLink>
      }
      detail={facts.filter(Boolean).join(" · ")}
      actions={
        <>
          {approve ? (
            <Button variant="primary" onClick={() => runCommand(approve)}>
              Approve
            </Button>
          ) : (
            <Standing task={task} />
          )}
          {lease?.sessionId && (
            <IconButton icon={MessageSquare} label="Open its chat" onClick={() => openChat(lease.sessionId)} />
          )}
          <CardMenu task={task} />
        </>
      }
    >
      {(task.reason || task.note) && <p className="small muted verbatim">{task.reason || task.note}</p>}
    </ListRow>
  );
}

const CAPS = {
  maxRunning: "Cards at once",
  maxCritical: "Critical at once",
  leaseSeconds: "Lease, in seconds",
  runSeconds: "Longest run, in seconds",
};

function Caps({ board }: { board: Board }) {
  const names = Object.keys(CAPS) as (keyof typeof CAPS)[];
  const by = (value: (name: keyof typeof CAPS) => number) =>
    Object.fromEntries(names.map((name) => [name, value(name)]));
  const shown = by((name) => board.limits?.[name] ?? 0);
  const save = (form: FormData) =>
    tasks.setBoardLimits({
      limits: touched(
        shown,
        by((name) => Number(form.get(name))),
      ),
    });
  return (
    <FormDialog
      title="Caps"
      description="Lowering a count stops nothing that runs. A longest run of 0 is no limit."
      action="Save"
      wide
      onSubmit={save}
    >
      <FieldRow>
        {names.map((name) => (
          <Field key={name} label={CAPS[name]}>
            <Input name={name} type="number" min={0} max={1e6} defaultValue={shown[name]} required />
          </Field>
        ))}
      </FieldRow>
    </FormDialog>
  );
}
