import { Plus, RefreshCw, Unlink } from "lucide-react";
import { usePlace } from "@/board/CardForm";
import { useProjectNames } from "@/data/projectNames";
import { harnesses, useTable } from "@/data/tables";
import { HostField } from "@/harnesses/choosing";
import { dateTime } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { Dot } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { kanban, syncRows } from "./api";

export function Syncs({ projectId: only }: { projectId?: string }) {
  const names = useProjectNames();
  const shown = useTable(syncRows).rows.filter(({ id }) => !only || id === only);
  return (
    <Section
      title="Kanban sync"
      description="Keeps a project's cards in step with Hermes's board. “Done” there leads only to the checks."
      actions={
        <Button icon={Plus} onClick={() => showDialog(<NewSync projectId={only} />)}>
          Link a board
        </Button>
      }
    >
      {shown.length > 0 && (
        <List label="Linked boards">
          {shown.map(({ id: projectId, harness, board, problem, syncTime }) => (
            <ListRow
              key={projectId}
              icon={<Dot tone={problem ? "orange" : "green"} />}
              title={names.get(projectId)}
              detail={`${harness}, board ${board} · ${syncTime ? `in step ${dateTime(syncTime)}` : "never in step"}`}
              actions={
                <>
                  <IconButton
                    icon={RefreshCw}
                    label="Sync now"
                    onClick={() => reportFailure(kanban.runKanbanSync({ projectId }))}
                  />
                  <IconButton
                    icon={Unlink}
                    label="Stop syncing"
                    onClick={() => reportFailure(kanban.stopKanbanSync({ projectId }))}
                  />
                </>
              }
            >
              {problem && <p className="small orange">{problem}</p>}
            </ListRow>
          ))}
        </List>
      )}
    </Section>
  );
}

function NewSync({ projectId }: { projectId?: string }) {
  const { host, setHostId, place, picker } = usePlace(projectId);
  const able = useTable(harnesses).rows.filter((each) => each.hostId === host?.id && each.capabilities?.kanban);
  const link = (form: FormData) =>
    kanban.setKanbanSync({ ...place, harness: textOf(form, "harness"), board: textOf(form, "board") });
  return (
    <FormDialog title="Link a board" description="Both boards keep what they have." action="Link" wide onSubmit={link}>
      {picker}
      <FieldRow>
        <Field label="Harness">
          <Select name="harness" choices={able.map(({ name, title }) => ({ value: name, name: title }))} />
        </Field>
        <Field label="Board">
          <Input name="board" placeholder="default" />
        </Field>
        <HostField value={host} onChange={setHostId} />
      </FieldRow>
    </FormDialog>
  );
}
