import { Command as Cmdk } from "cmdk";
import { Search } from "lucide-react";
import { useState } from "react";
import { useTableChanges } from "@/data/Table";
import { useRequest } from "@/data/useRequest";
import { matchesShortcut, shortcutLabel } from "@/lib/keys";
import { pause } from "@/lib/waiting";
import { CommandIcon } from "@/shell/CommandItems";
import { allCommands, allowed, type Command, runCommand, searchSources } from "@/shell/commands";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { ErrorText, Spinner } from "@/ui/Status";
import "./Palette.css";
import { byGroup, rank } from "./ranking";

const TYPING_MS = 150;

async function search(query: string, signal: AbortSignal): Promise<Command[]> {
  await pause(TYPING_MS, signal);
  signal.throwIfAborted();
  return allowed((await Promise.all([...searchSources].map((source) => source(query, signal)))).flat());
}

/** The highlight follows a command's name, so it stays put when a working agent reorders the list. */
function nameOf(command: Command, among: Command[]): string {
  const alike = among.filter(({ title, detail }) => title === command.title && detail === command.detail);
  return JSON.stringify([command.group, command.title, command.detail, alike.indexOf(command)]);
}

/** `opener` is the command that opened it. It is not listed, and its shortcut closes the palette. */
export function Palette({ opener }: { opener: Command & { shortcut: string } }) {
  useTableChanges();
  const commands = allCommands().filter((command) => command.run !== opener.run);
  const [query, setQuery] = useState("");
  const wanted = searchSources.size > 0 && query.trim();
  const found = useRequest(wanted || null, (signal) => search(query.trim(), signal));
  const groups = [...rank(commands, query), ...byGroup(found.value ?? [])];

  function choose(command: Command) {
    closeDialog();
    runCommand(command);
  }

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
        <Cmdk.List hidden={groups.length === 0}>
          {groups.map(([group, members], at) => (
            <Cmdk.Group key={`${at} ${group}`} heading={group}>
              {members.map((command, index) => (
                <Cmdk.Item
                  key={index}
                  value={nameOf(command, members)}
                  className="menu-item"
                  onSelect={() => choose(command)}
                >
                  <CommandIcon icon={command.icon} />
                  <span className="truncate">{command.title}</span>
                  <span className="truncate small muted palette-detail">{command.detail}</span>
                  {command.shortcut && <kbd className="end">{shortcutLabel(command.shortcut)}</kbd>}
                </Cmdk.Item>
              ))}
            </Cmdk.Group>
          ))}
        </Cmdk.List>
        {groups.length === 0 && !found.loading && <p className="empty">Nothing matches “{query}”.</p>}
        <ErrorText>{found.error}</ErrorText>
      </Cmdk>
    </Dialog>
  );
}
