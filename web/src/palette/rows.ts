import { useMemo } from "react";
import { useTableChanges } from "@/data/Table";
import { allCommands, type Command, useOfferChanges } from "@/shell/commands";

export interface Row extends Command {
  /** The highlight follows it, and so stays on its command whatever else comes or goes. */
  name: string;
  /** It no longer applies. */
  lapsed?: boolean;
}

export function rowsOf(commands: Command[]): Row[] {
  const counts = new Map<string, number>();
  return commands.map((command) => {
    const words = JSON.stringify([command.group, command.title, command.detail]);
    const count = (counts.get(words) ?? 0) + 1;
    counts.set(words, count);
    return { ...command, name: words + count };
  });
}

/**
 * The commands as they are now. Until the query changes they keep their order, and one that lapses keeps its row, so
 * Enter never runs a command that the person did not choose.
 */
export function useRows(query: string): Row[] {
  useTableChanges();
  useOfferChanges();
  const shown = useMemo(() => new Map<string, Row>(), [query]);
  for (const [name, row] of shown) shown.set(name, { ...row, lapsed: true });
  for (const row of rowsOf(allCommands())) shown.set(row.name, row);
  return [...shown.values()];
}
