import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { Cron, Schedule } from "@proto/schedule_pb";
import { useState } from "react";
import { draftOf, Goal, Terms, usePlace } from "@/board/CardForm";
import { dispatchOf, HowFields } from "@/board/HowFields";
import { useRequest } from "@/data/useRequest";
import { HarnessChoice, HostField, useHarnessChoice } from "@/harnesses/choosing";
import { touched } from "@/lib/edits";
import { millis } from "@/lib/format";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { schedules } from "./api";

export function timesIn(zone: string | undefined, times: Timestamp[]): string {
  const day = { weekday: "short", day: "numeric", month: "short" } as const;
  const format = new Intl.DateTimeFormat([], { ...day, hour: "numeric", minute: "2-digit", timeZone: zone || "UTC" });
  return times.map((time) => format.format(millis(time))).join(" · ");
}

const cronOf = (form: FormData) => ({ expression: textOf(form, "cron"), timeZone: textOf(form, "zone") });

export function NewSchedule({ projectId }: { projectId?: string }) {
  const { host, setHostId, place, repository, picker } = usePlace(projectId);
  const hostId = host?.id ?? "";
  const [harness, setHarness] = useHarnessChoice(hostId);
  const create = (form: FormData) =>
    schedules.createSchedule({
      cron: cronOf(form),
      draft: { ...draftOf(form), ...place },
      dispatch: { ...dispatchOf(form, hostId), harness: harness?.name },
    });
  return (
    <FormDialog title="New schedule" action="Add the schedule" wide disabled={!harness} onSubmit={create}>
      <Goal />
      <When />
      {picker}
      <HarnessChoice hostId={hostId} value={harness} onChange={setHarness} />
      <HowFields hostId={hostId} harness={harness} />
      <Terms usualChecks={repository?.checks} usualTarget={repository?.target} independent>
        <HostField value={host} onChange={setHostId} />
      </Terms>
    </FormDialog>
  );
}

export function EditSchedule({ schedule: { id: scheduleId, cron, draft } }: { schedule: Schedule }) {
  const shown = {
    expression: cron?.expression,
    timeZone: cron?.timeZone || "UTC",
    title: draft?.title,
    prompt: draft?.brief?.prompt.trim() ?? "",
  };
  const save = (form: FormData) =>
    schedules.updateSchedule({
      scheduleId,
      ...touched(shown, { ...cronOf(form), title: textOf(form, "title"), prompt: textOf(form, "prompt") }),
    });
  return (
    <FormDialog title="Edit the schedule" action="Save" wide onSubmit={save}>
      <Goal task={draft} />
      <When cron={cron} />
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
