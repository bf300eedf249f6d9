import { type Hit, SearchService } from "@proto/search_pb";
import { MessageSquareText, TextSearch } from "lucide-react";
import { clientOf } from "@/api/hub";
import type { Command } from "@/shell/commands";
import { openPanel } from "@/shell/dock";

export const searchService = clientOf(SearchService);

const IN_PALETTE = 6;

/** `words` are those that were looked for, which the chat marks. */
export const openHit = ({ sessionId, rewindId, itemId }: Hit, words: string) =>
  openPanel("chat", { session: sessionId, rewind: rewindId, item: itemId, words });

export function openInTimeline({ sessionId, itemId }: Hit): void {
  const unfiltered = { project: undefined, task: undefined, kind: undefined, actor: undefined };
  openPanel("timeline", { ...unfiltered, chat: sessionId, item: itemId });
}

export async function hitsAsCommands(text: string, signal: AbortSignal): Promise<Command[]> {
  const { hits, nextPageToken } = await searchService.searchItems({ text, pageSize: IN_PALETTE }, { signal });
  const group = "In transcripts";
  const all = { title: "Show all matches", group, icon: TextSearch, run: () => openPanel("search", { text }) };
  return [
    ...hits.map((hit) => ({
      ...{ title: hit.rewindId ? `${hit.sessionTitle} (rewound)` : hit.sessionTitle, group, icon: MessageSquareText },
      detail: hit.snippet.map((span, at) => (at === 0 && !span.matched ? span.text.slice(-16) : span.text)).join(""),
      run: () => openHit(hit, text),
    })),
    ...(hits.length > 0 || nextPageToken ? [all] : []),
  ];
}
