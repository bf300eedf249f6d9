/** What a person is asked before a card moves. */

import { SandboxLevel } from "@proto/sandbox_pb";
import { type Task, Workspace } from "@proto/task_pb";
import { hosts, useTable } from "@/data/tables";
import { HarnessChoice, HostField, useHarnessChoice, useHost } from "@/harnesses/choosing";
import { stored } from "@/lib/stored";
import { SandboxField } from "@/sandbox/SandboxField";
import { openPanel } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Select, TextArea, textOf } from "@/ui/Field";
import { tasks } from "./api";
import { DraftPullField, dispatchOf, HowFields } from "./HowFields";
import { cardTitle } from "./words";

const useLastRun = stored("card-run", { harness: "" });
const WORKSPACES = [
  { value: String(Workspace.WORKTREE), name: "Its own worktree" },
  { value: String(Workspace.CHECKOUT), name: "The project's checkout" },
];

export function RunDialog({ task }: { task: Task }) {
  const { id: taskId, dispatch } = task;
  const [host, setHostId] = useHost(dispatch?.hostId || task.hostId);
  const hostId = host?.id ?? "";
  const several = useTable(hosts).rows.length > 1;
  const [harness, setHarness] = useHarnessChoice(hostId, dispatch?.harness || useLastRun.getState().harness);
  const whenReady = task.waitingFor.length > 0;
  // As on the hub, a narrow level carries over to the next run, and a wide one is chosen afresh.
  const kept = dispatch?.sandbox === SandboxLevel.NETWORK ? dispatch.sandbox : undefined;
  async function run(form: FormData) {
    const how = { ...dispatchOf(form, hostId, dispatch), workspace: Number(form.get("workspace")) };
    await tasks.dispatchTask({ taskId, harness: harness?.name, whenReady, defaultModel: !how.model, ...how });
    useLastRun.setState({ harness: harness?.name });
  }
  return (
    <FormDialog
      title={whenReady ? "Run the card once those before it are merged" : "Run the card"}
      description={cardTitle(task)}
      action={whenReady ? "Queue it" : "Run"}
      wide
      disabled={!harness}
      onSubmit={run}
    >
      <HarnessChoice hostId={hostId} value={harness} onChange={setHarness} />
      <HowFields hostId={hostId} harness={harness} last={dispatch} />
      <FieldRow>
        {several && <HostField value={host} onChange={setHostId} />}
        <Field label="In">
          <Select
            name="workspace"
            choices={hostId === task.hostId ? WORKSPACES : WORKSPACES.slice(0, 1)}
            defaultValue={dispatch?.workspace || Workspace.WORKTREE}
          />
        </Field>
      </FieldRow>
      <SandboxField hostId={hostId} projectId={task.projectId} initial={kept} required={!!kept} />
      {!task.raceId && <DraftPullField last={dispatch} />}
    </FormDialog>
  );
}

export function ExternalDialog({ task }: { task: Task }) {
  async function start(form: FormData) {
    await tasks.startExternalTask({ taskId: task.id, worktree: form.has("worktree") });
    openPanel("card", { task: task.id });
  }
  return (
    <FormDialog
      title="Work on it outside Truss"
      description="Truss makes the branch and a prompt to paste. The same checks and review follow."
      action="Make the branch"
      onSubmit={start}
    >
      <label className="row">
        <input type="checkbox" name="worktree" />
        Check it out in a worktree too
      </label>
    </FormDialog>
  );
}

interface NoteProps {
  title: string;
  description: string;
  label: string;
  action: string;
  onSubmit: (note: string) => Promise<unknown>;
}

export function NoteDialog({ label, onSubmit, ...dialog }: NoteProps) {
  return (
    <FormDialog {...dialog} onSubmit={(form) => onSubmit(textOf(form, "note"))}>
      <Field label={label}>
        <TextArea name="note" required />
      </Field>
    </FormDialog>
  );
}
