import { closeness, hasWords } from "@/lib/matching";
import type { Command } from "@/shell/commands";

/** No list is of use beyond this; typing more narrows it. */
const PER_GROUP = 30;

/** In the order of their first members. */
export function byGroup<C extends Command>(commands: C[]): [string, C[]][] {
  const groups = new Map<string, C[]>();
  for (const command of commands) {
    const members = groups.get(command.group) ?? [];
    groups.set(command.group, members);
    members.push(command);
  }
  return [...groups];
}

/** The commands that match, by group. The best match comes first, and equals keep their order. */
export function rank<C extends Command>(commands: C[], query: string): [string, C[]][] {
  const matches = commands
    .filter(({ title, detail = "", group }) => hasWords(`${title} ${detail} ${group}`, query))
    .map((command) => ({ command, distance: closeness(command.title, query) }))
    .sort((a, b) => a.distance - b.distance);
  return byGroup(matches.map(({ command }) => command)).map(([group, members]) => [group, members.slice(0, PER_GROUP)]);
}
