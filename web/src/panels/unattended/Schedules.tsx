import type { Schedule } from "@proto/schedule_pb";
import { CalendarClock, Ellipsis, Pause, Pencil, Play, Plus, Trash2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { useTable } from "@/data/tables";
import { CommandItems } from "@/shell/CommandItems";
import { PanelLink } from "@/shell/PanelLink";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";
import { Menu } from "@/ui/Menu";
import { Section } from "@/ui/Page";
import { Loading } from "@/ui/Status";
import { scheduleRows, schedules } from "./api";
import { ScheduleForm, timesIn } from "./ScheduleForm";

export function Schedules({ projectId }: { projectId?: string }) {
  const { rows, loaded, error } = useTable(scheduleRows);
  const shown = rows.filter(({ draft }) => !projectId || draft?.projectId === projectId);
  const add = useIsOperator() && (
    <Button icon={Plus} onClick={() => showDialog(<ScheduleForm projectId={projectId} />)}>
      New schedule
    </Button>
  );
  return (
    <Section title="Schedules" description="Each makes and runs a card, which ends in Review." actions={add}>
      {!loaded && <Loading what="the schedules" error={error} />}
      {loaded && shown.length === 0 && <p className="muted">Nothing is scheduled.</p>}
      {shown.length > 0 && (
        <List label="Schedules">
          {shown.map((schedule) => (
            <Row key={schedule.id} schedule={schedule} />
          ))}
        </List>
      )}
    </Section>
  );
}

function Row({ schedule }: { schedule: Schedule }) {
  const { id: scheduleId, cron, draft, dispatch, paused, meaning, nextTimes, lastTaskId, skipped } = schedule;
  const remove = () =>
    showDialog(
      <FormDialog
        title="Delete the schedule?"
        description="Its cards stay."
        action="Delete"
        danger
        onSubmit={() => schedules.deleteSchedule({ scheduleId })}
      />,
    );
  const commands = [
    { title: "Run now", icon: Play, run: () => schedules.runSchedule({ scheduleId }) },
    {
      title: paused ? "Resume" : "Pause",
      icon: paused ? CalendarClock : Pause,
      run: () => schedules.updateSchedule({ scheduleId, paused: !paused }),
    },
    { title: "Edit…", icon: Pencil, run: () => showDialog(<ScheduleForm schedule={schedule} />) },
    { title: "Delete…", icon: Trash2, danger: true, run: remove },
  ];
  const menu = useIsOperator() && (
    <Menu align="end" trigger={<IconButton icon={Ellipsis} label={`Actions: ${draft?.title}`} />}>
      <CommandItems commands={commands.map((command) => ({ ...command, group: "" }))} />
    </Menu>
  );
  return (
    <ListRow
      icon={paused ? <Pause /> : <CalendarClock className="purple" />}
      title={draft?.title}
      detail={`${meaning}, ${cron?.timeZone || "UTC"} · ${[dispatch?.harness, dispatch?.model].join(" ")}`}
      actions={
        <>
          {lastTaskId && (
            <PanelLink className="link small" name="card" params={{ task: lastTaskId }}>
              Last card
            </PanelLink>
          )}
          {menu}
        </>
      }
    >
      <p className="small muted">{paused ? "Paused" : `Next: ${timesIn(cron?.timeZone, nextTimes)}`}</p>
      {skipped && <p className="small orange">Its last time was skipped. {skipped}</p>}
    </ListRow>
  );
}
