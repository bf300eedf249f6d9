import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { Cron, Schedule } from "@proto/schedule_pb";
import { ApprovalMode } from "@proto/session_pb";
import { Risk } from "@proto/task_pb";
import { useState } from "react";
import { draftOf, Goal, Terms, usePlace } from "@/board/CardForm";
import { DraftPullField, dispatchOf, HowFields } from "@/board/HowFields";
import { useRequest } from "@/data/useRequest";
import { HarnessChoice, HostField, useHarnessChoice } from "@/harnesses/choosing";
import { touched } from "@/lib/edits";
import { millis } from "@/lib/format";
import { SandboxField } from "@/sandbox/SandboxField";
import { projectOf } from "@/sessions/chatPlace";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { schedules } from "./api";

export function timesIn(zone: string | undefined, times: Timestamp[]): string {
  const thisYear = times.every((time) => new Date(millis(time)).getFullYear() === new Date().getFullYear());
  const day = { weekday: "short", day: "numeric", month: "short", year: thisYear ? undefined : "numeric" } as const;
  const format = new Intl.DateTimeFormat([], { ...day, hour: "numeric", minute: "2-digit", timeZone: zone || "UTC" });
  return times.map((time) => format.format(millis(time))).join(" · ");
}

const cronOf = (form: FormData) => ({ expression: textOf(form, "cron"), timeZone: textOf(form, "zone") });

/** The hub would reset these, though the form still shows them. */
const SAVED_WITH: Partial<Record<string, string>> = {
  "dispatch.harness": "dispatch.model",
  "draft.folder": "draft.target",
};

/** Its values by their paths in a mask, such as "draft.brief.planned_changes". */
function byPath(values: object, prefix = ""): [string, unknown][] {
  return Object.entries(values).flatMap(([name, value]) => {
    const path = prefix + name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return value?.constructor === Object ? byPath(value, `${path}.`) : [[path, value]];
  });
}

/** The paths that differ, as a field would show them: trimmed, and a line for each of a list. */
function touchedPaths(shown: object, wanted: object): string[] {
  const asText = (value: unknown) => [value].flat().join("\n").trim();
  const before = new Map(byPath(shown));
  const differing = byPath(wanted).filter(([path, value]) => asText(value) !== asText(before.get(path)));
  return differing.map(([path]) => path);
}

/** With a `schedule`, only what was touched is saved. */
export function ScheduleForm({ projectId, schedule }: { projectId?: string; schedule?: Schedule }) {
  const { draft, dispatch, cron } = schedule ?? {};
  const { host, setHostId, place, repository, picker } = usePlace(projectId, draft);
  const hostId = host?.id ?? "";
  const [harness, setHarness] = useHarnessChoice(hostId, dispatch?.harness);
  function save(form: FormData) {
    const wanted = {
      draft: { ...draftOf(form), ...place },
      dispatch: { ...dispatchOf(form, hostId, dispatch), harness: harness?.name },
    };
    if (!schedule) return schedules.createSchedule({ cron: cronOf(form), ...wanted });
    const shown = {
      draft: { ...draft, risk: draft?.risk || Risk.MEDIUM },
      // The hub moves a run's host with the card's.
      dispatch: {
        ...dispatch,
        approvalMode: dispatch?.approvalMode || ApprovalMode.ASK,
        hostId: wanted.dispatch.hostId,
      },
    };
    const when = touched({ expression: cron?.expression, timeZone: cron?.timeZone || "UTC" }, cronOf(form));
    const mask = { paths: touchedPaths(shown, wanted).flatMap((path) => [path, SAVED_WITH[path] ?? []].flat()) };
    return schedules.updateSchedule({ scheduleId: schedule.id, ...when, ...wanted, mask });
  }
  const words = schedule
    ? { title: "Edit the schedule", action: "Save" }
    : { title: "New schedule", action: "Add the schedule" };
  return (
    <FormDialog {...words} wide disabled={!harness} onSubmit={save}>
      <Goal task={draft} />
      <When cron={cron} />
      {picker}
      <HarnessChoice hostId={hostId} value={harness} onChange={setHarness} />
      <HowFields hostId={hostId} harness={harness} last={dispatch} unattended />
      <SandboxField
        hostId={hostId}
        projectId={repository && projectOf({ hostId, root: repository.root })?.id}
        wished={repository?.sandbox?.level}
        initial={dispatch?.sandbox}
      />
      <DraftPullField last={dispatch} />
      <Terms task={draft} usualChecks={repository?.checks} usualTarget={repository?.target} independent>
        <HostField value={host} onChange={setHostId} />
      </Terms>
    </FormDialog>
  );
}

function When({ cron }: { cron?: Cron }) {
  const [expression, setExpression] = useState(cron?.expression ?? "0 3 * * 1-5");
  const [timeZone, setZone] = useState(
    cron ? cron.timeZone || "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone,
  );
  const zones = [...new Set([timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")])];
  const { value, error } = useRequest(`${expression} ${timeZone}`, (signal) =>
    schedules.getCronTimes({ cron: { expression, timeZone } }, { signal }),
  );
  return (
    <>
      <FieldRow>
        <Field label="Cron expression">
          <Input name="cron" className="mono" value={expression} onChange={(e) => setExpression(e.target.value)} />
        </Field>
        <Field label="Time zone">
          <Select name="zone" value={timeZone} choices={zones.map((value) => ({ value }))} onChange={setZone} />
        </Field>
      </FieldRow>
      <p role="status" className={`small ${error ? "orange" : "muted"}`}>
        {error ?? (value ? `${value.meaning}. Next: ${timesIn(timeZone, value.times)}` : "…")}
      </p>
    </>
  );
}
