import { KanbanService } from "@proto/kanban_pb";
import { ScheduleService } from "@proto/schedule_pb";
import { Topic } from "@proto/watch_pb";
import { clientOf } from "@/api/hub";
import { table } from "@/data/Table";

export const schedules = clientOf(ScheduleService);
export const kanban = clientOf(KanbanService);

export const scheduleRows = table(Topic.SCHEDULES, "schedule", schedules.listSchedules, (page) => page.schedules);
export const syncRows = table(Topic.KANBAN, "sync", kanban.listKanbanSyncs, (page) => page.syncs);
