import { HostState } from "@proto/host_pb";
import type { Session } from "@proto/session_pb";
import { Topic } from "@proto/watch_pb";
import { useEffect, useMemo } from "react";
import { hub } from "@/api/hub";
import { hold } from "./link";
import { type Table, table } from "./Table";

export const sessions = table(
  Topic.SESSIONS,
  "session",
  (page, options) => hub.sessions.listSessions({ ...page, includeArchived: true }, options),
  (page) => page.sessions,
);
export const projects = table(Topic.PROJECTS, "project", hub.projects.listProjects, (page) => page.projects);
export const hosts = table(
  Topic.HOSTS,
  "host",
  hub.hosts.listHosts,
  (page) => page.hosts,
  (host) => host.state === HostState.REMOVED,
);
export const harnesses = table(Topic.HARNESSES, "harness", hub.harnesses.listHarnesses, (page) => page.harnesses);
/** The worktrees that are in use. One that is merged or dropped is here while a chat is in it, or if it ended just now. */
export const works = table(Topic.WORK, "work", hub.work.listWork, (page) => page.worktrees);
export const grants = table(Topic.GRANTS, "grant", hub.grants.listGrants, (page) => page.grants);
export const layouts = table(Topic.LAYOUTS, "layout", hub.layouts.listLayouts, (page) => page.layouts);
export const tokens = table(Topic.TOKENS, "token", hub.tokens.listTokens, (page) => page.tokens);

/** The rows that a table holds just now, for code outside components. */
export const rowsOf = <Row>(source: Table<Row>): Row[] => [...source.useStore.getState().rows.values()];

/** A table's rows, kept current for as long as the component is mounted. */
export function useTable<Row>(source: Table<Row>): { rows: Row[]; loaded: boolean; error: string } {
  useEffect(() => hold(source), [source]);
  const state = source.useStore();
  return useMemo(() => ({ ...state, rows: [...state.rows.values()] }), [state]);
}

/** One row. The component is drawn again only when that row changes. */
export function useRow<Row>(source: Table<Row>, id = ""): Row | undefined {
  useEffect(() => hold(source), [source]);
  return source.useStore((state) => state.rows.get(id));
}

export function useHarnessOf(session: Pick<Session, "hostId" | "harness"> | undefined) {
  return useRow(harnesses, session && `${session.hostId}/${session.harness}`);
}

/** The worktree that a chat works in. A chat in the checkout has none. */
export function useWorkOf(session: Pick<Session, "worktreeId"> | undefined) {
  return useRow(works, session?.worktreeId);
}
