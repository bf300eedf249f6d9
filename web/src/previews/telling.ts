/** Telling an agent about a preview. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Preview } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import type { PreviewQuoteSchema } from "@proto/turn_pb";
import { hub } from "@/api/hub";
import { sessions, useTable } from "@/data/tables";
import { recentFirst } from "@/projects/checkout";
import { titleOf } from "@/sessions/status";
import { useCurrent } from "@/shell/current";
import { toast } from "@/ui/Toasts";
import { isBeside } from "./place";

export const NO_CHAT = "No chat works in this folder, so there is no agent to tell.";

/** Of the chats that work where the preview runs: the one named, the current one, or the last at work. */
export function useRecipient(preview: Preview, sessionId?: string): Session | undefined {
  const current = useCurrent().sessionId;
  const beside = useTable(sessions).rows.filter((chat) => isBeside(preview, chat));
  const named = (id?: string) => beside.find((chat) => chat.id === id);
  return named(sessionId) ?? named(current) ?? recentFirst(beside)[0];
}

export type Said = { note: string } & Pick<MessageInitShape<typeof PreviewQuoteSchema>, "element" | "problems" | "log">;

/** The hub quotes what is the page's or the server's, so that it cannot pass for the person's words. */
export async function tell(chat: Session, preview: Preview, { note, ...quoted }: Said): Promise<void> {
  await hub.turns.sendPrompt({
    sessionId: chat.id,
    text: note,
    previewQuote: { previewName: preview.name, ...quoted },
  });
  toast(`${chat.activeTurnId ? "Queued in" : "Sent to"} “${titleOf(chat)}”.`);
}
