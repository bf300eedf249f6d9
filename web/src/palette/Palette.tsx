import { Command as Cmdk } from "cmdk";
import { Search } from "lucide-react";
import { useState } from "react";
import { useRequest } from "@/data/useRequest";
import { matchesShortcut, shortcutLabel } from "@/lib/keys";
import { pause } from "@/lib/waiting";
import { CommandIcon } from "@/shell/CommandItems";
import { allowed, type Command, runCommand, searchSources } from "@/shell/commands";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { ErrorText, Spinner } from "@/ui/Status";
import "./Palette.css";
import { byGroup, rank } from "./ranking";
import { type Row, rowsOf, useRows } from "./rows";

const TYPING_MS = 150;

async function search(query: string, signal: AbortSignal): Promise<Command[]> {
  await pause(TYPING_MS, signal);
  signal.throwIfAborted();
  return allowed((await Promise.all([...searchSources].map((source) => source(query, signal)))).flat());
}

function choose(command: Command) {
  closeDialog();
  runCommand(command);
}

function Groups({ groups }: { groups: [string, Row[]][] }) {
  return groups.map(([group, rows]) => (
    <Cmdk.Group key={group} heading={group}>
      {rows.map((row) => (
        <Cmdk.Item
          key={row.name}
          value={row.name}
          disabled={row.lapsed}
          className="menu-item"
          onSelect={() => choose(row)}
        >
          <CommandIcon icon={row.icon} />
          <span className="truncate">{row.title}</span>
          <span className="truncate small muted palette-detail">{row.detail}</span>
          {row.shortcut && <kbd className="end">{shortcutLabel(row.shortcut)}</kbd>}
        </Cmdk.Item>
      ))}
    </Cmdk.Group>
  ));
}

/** `opener` is the command that opened it. It is not listed, and its shortcut closes the palette. */
export function Palette({ opener }: { opener: Command & { shortcut: string } }) {
  const [query, setQuery] = useState("");
  const commands = useRows(query).filter((command) => command.run !== opener.run);
  const wanted = searchSources.size > 0 && query.trim();
  const found = useRequest(wanted || null, (signal) => search(query.trim(), signal));
  const offered = rank(commands, query);
  const results = byGroup(rowsOf(found.value ?? []));
  const empty = offered.length + results.length === 0;

  return (
    <Dialog title="Command palette" className="palette">
      <Cmdk
        label={opener.title}
        shouldFilter={false}
        vimBindings={false}
        loop
        onKeyDown={(event) => {
          if (!matchesShortcut(opener.shortcut, event.nativeEvent)) return;
          event.preventDefault();
          closeDialog();
        }}
      >
        <div className="row palette-field">
          {found.loading ? <Spinner /> : <Search />}
          <Cmdk.Input placeholder="Search chats, panels and commands" value={query} onValueChange={setQuery} />
        </div>
        <Cmdk.List hidden={empty}>
          <Groups groups={offered} />
          <Groups groups={results} />
        </Cmdk.List>
        {empty && !found.loading && <p className="empty">Nothing matches “{query}”.</p>}
        <ErrorText>{found.error}</ErrorText>
      </Cmdk>
    </Dialog>
  );
}
