import type { SlashCommand } from "@proto/common_pb";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { pause } from "@/lib/waiting";
import { useChat } from "../context";
import { mentionOf, triggerAt } from "./trigger";

const MOST_FILES = 30;
const TYPING_MS = 40;

export interface Suggestion {
  label: string;
  detail: string;
  /** Takes the place of the word being typed. */
  insert: string;
}

function matchingCommands(commands: SlashCommand[], query: string): Suggestion[] {
  const place = ({ name }: SlashCommand) => name.toLowerCase().indexOf(query.toLowerCase());
  return commands
    .filter((command) => place(command) >= 0)
    .sort((a, b) => place(a) - place(b))
    .map(({ name, hint, description }) => ({ label: `/${name} ${hint}`, detail: description, insert: `/${name} ` }));
}

/** The files or commands that the word before the caret could be, or nothing if it is no such word. */
export function useCompletion(text: string, caret: number, commands: SlashCommand[]) {
  const { hostId, folder } = useChat();
  const [dismissed, setDismissed] = useState<string>();
  const [cursor, setCursor] = useState({ text, index: 0 });
  const trigger = dismissed === text ? undefined : triggerAt(text, caret);
  const query = trigger?.query ?? "";

  const files = useRequest(trigger?.sign === "@" ? query : null, async (signal) => {
    await pause(TYPING_MS, signal);
    const { paths } = await hub.files.findFiles({ hostId, root: folder, query, pageSize: MOST_FILES }, { signal });
    return paths.map((path) => ({ label: path, detail: "", insert: mentionOf(path) }));
  });
  // The last list stays up while the next is read, so that it does not flicker with each key.
  const lastFiles = useRef<Suggestion[]>([]);
  if (!files.loading) lastFiles.current = files.value ?? [];
  if (!trigger) return undefined;

  const isCommand = trigger.sign === "/";
  const suggestions = isCommand ? matchingCommands(commands, query) : lastFiles.current;
  const index = cursor.text === text ? Math.min(cursor.index, suggestions.length - 1) : 0;
  const noCommands = commands.length > 0 ? "No such command" : "This agent has listed no commands";
  return {
    start: trigger.start,
    label: isCommand ? "Commands" : "Files",
    suggestions,
    index,
    loading: files.loading,
    emptyText: isCommand ? noCommands : (files.error ?? (files.loading ? "Looking…" : "No such file")),
    move: (step: number) => setCursor({ text, index: (index + step + suggestions.length) % suggestions.length }),
    dismiss: () => setDismissed(text),
  };
}

export type Completion = NonNullable<ReturnType<typeof useCompletion>>;
