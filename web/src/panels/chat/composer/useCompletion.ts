import type { SlashCommand } from "@proto/common_pb";
import { useRef, useState } from "react";
import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { rowsOf, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { nounOf, type Picked, pickedOf } from "@/forges/TicketName";
import { pause } from "@/lib/waiting";
import { type Chat, useChat } from "../context";
import { mentionOf, triggerAt } from "./trigger";

const MOST_FILES = 30;
const TYPING_MS = 40;
/** A forge limits how often it is asked. */
const TICKET_TYPING_MS = 250;

export interface Suggestion {
  label: string;
  detail: string;
  /** Takes the place of the word being typed. */
  insert: string;
  /** It goes along with the prompt. */
  ticket?: Picked;
}

function matchingCommands(commands: SlashCommand[], query: string): Suggestion[] {
  const place = ({ name }: SlashCommand) => name.toLowerCase().indexOf(query.toLowerCase());
  return commands
    .filter((command) => place(command) >= 0)
    .sort((a, b) => place(a) - place(b))
    .map(({ name, hint, description }) => ({ label: `/${name} ${hint}`, detail: description, insert: `/${name} ` }));
}

async function matchingFiles({ hostId, folder }: Chat, query: string, signal: AbortSignal): Promise<Suggestion[]> {
  await pause(TYPING_MS, signal);
  const { paths } = await hub.files.findFiles({ hostId, root: folder, query, pageSize: MOST_FILES }, { signal });
  return paths.map((path) => ({ label: path, detail: "", insert: mentionOf(path) }));
}

/** None where the project has no forge, or the address is another repository's. */
async function matchingTickets(chat: Chat, query: string, signal: AbortSignal): Promise<Suggestion[]> {
  const [{ tickets }] = await Promise.all([import("@/forges/api"), pause(TICKET_TYPING_MS, signal)]);
  const work = rowsOf(works).find(({ id }) => id === chat.worktreeId);
  const place = { hostId: work?.hostId ?? chat.hostId, folder: work?.root ?? chat.folder };
  try {
    return (await tickets.findTickets({ ...place, query }, { signal })).tickets.map((ticket) => ({
      label: ticket.label,
      detail: `${ticket.title} · ${nounOf(ticket).toLowerCase()}${ticket.open ? "" : ", closed"}`,
      insert: `${ticket.label} `,
      ticket: pickedOf(ticket),
    }));
  } catch (error) {
    if (["NO_FORGE", "INVALID"].includes(reasonOf(error))) return [];
    throw error;
  }
}

const FINDERS = { "@": matchingFiles, "#": matchingTickets };
const LABELS = { "@": "Files", "#": "Issues and pull requests", "/": "Commands" };

/** The files, issues or commands that the word before the caret could be, or nothing if it is no such word. */
export function useCompletion(text: string, caret: number, commands: SlashCommand[]) {
  const chat = useChat();
  const [dismissed, setDismissed] = useState<string>();
  const [cursor, setCursor] = useState({ text, index: 0 });
  const trigger = dismissed === text ? undefined : triggerAt(text, caret);
  const query = trigger?.query ?? "";

  const sign = trigger?.sign === "/" ? undefined : trigger?.sign;
  const found = useRequest(sign ? sign + query : null, async (signal) => sign && FINDERS[sign](chat, query, signal));
  // The last list stays up while the next is read, so that it does not flicker with each key.
  const last = useRef<Suggestion[]>([]);
  if (!found.loading) last.current = found.value ?? [];
  // A `#` has other uses, so it takes no key until there is something to choose.
  if (!trigger || (sign === "#" && last.current.length === 0 && !found.error)) return undefined;

  const isCommand = trigger.sign === "/";
  const suggestions = isCommand ? matchingCommands(commands, query) : last.current;
  const index = cursor.text === text ? Math.min(cursor.index, suggestions.length - 1) : 0;
  const noCommands = commands.length > 0 ? "No such command" : "This agent has listed no commands";
  return {
    start: trigger.start,
    label: LABELS[trigger.sign],
    suggestions,
    index,
    loading: found.loading,
    emptyText: isCommand ? noCommands : (found.error ?? (found.loading ? "Looking…" : "No such file")),
    move: (step: number) => setCursor({ text, index: (index + step + suggestions.length) % suggestions.length }),
    dismiss: () => setDismissed(text),
  };
}

export type Completion = NonNullable<ReturnType<typeof useCompletion>>;
