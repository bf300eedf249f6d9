/** Ways to a preview from anywhere. */

import type { Preview } from "@proto/preview_pb";
import { hosts, rowsOf } from "@/data/tables";
import { openPanel } from "@/shell/dock";
import { linkTo } from "./api";
import { type ChatAt, listPreviews } from "./place";
import { pathMeant } from "./trail";

export type ChatNamed = ChatAt & { sessionId: string };

/** The params of the panel that shows a place's previews. */
export const paramsOf = ({ worktreeId, hostId, folder }: ChatAt) =>
  worktreeId ? { work: worktreeId } : { host: hostId, folder };

/** Beside the chat: among its worktree's views, or else in a window of its own. */
export function showBeside(chat: ChatNamed, preview?: Preview, page?: string): void {
  const asked = { session: chat.sessionId, ...(preview && { preview: preview.name, page }) };
  if (chat.worktreeId) openPanel("chat", { ...asked, view: "preview", item: undefined });
  else openPanel("preview", { ...paramsOf(chat), ...asked });
}

export async function openInTab(previewId: string, path: string): Promise<void> {
  // A browser allows a new tab only at once, so it is made first and sent on its way after.
  const tab = open();
  if (!tab) throw new Error("The browser would not open a tab. Allow pop-ups for Truss, and try again.");
  tab.opener = null;
  try {
    tab.location.replace((await linkTo(previewId, path)).url);
  } catch (error) {
    tab.close();
    throw error;
  }
}

/** To an agent, localhost is its own host, or its sandbox there. */
export async function followLocalLink(chat: ChatNamed, link: URL): Promise<void> {
  const port = Number(link.port || (link.protocol === "https:" ? 443 : 80));
  const { previews } = await listPreviews({ workId: chat.sessionId });
  const preview = previews.find((each) => each.port === port);
  if (preview) return showBeside(chat, preview, pathMeant(link.href));
  const host = rowsOf(hosts).find(({ id }) => id === chat.hostId);
  // It may be a server that the person started, on the machine where this browser is.
  if (host?.local && /^(localhost|127\.0\.0\.1|\[::1\])$/.test(location.hostname)) {
    return void open(link, "_blank", "noreferrer");
  }
  throw new Error(
    `No preview of this chat's is on port ${port} of ${host?.name ?? "its host"}. Ask the agent to start its server again.`,
  );
}
