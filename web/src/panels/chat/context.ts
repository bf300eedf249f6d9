import type { Item } from "@proto/item_pb";
import { createContext, use } from "react";
import type { HeldItem, Transcript } from "@/data/Transcript";
import { useItem } from "@/data/useTranscript";
import { shortPath } from "@/lib/format";

/** What every part of one chat needs, and that seldom changes. */
export interface Chat {
  transcript: Transcript;
  sessionId: string;
  /** Empty for a chat in the checkout. */
  worktreeId: string;
  folder: string;
  hostId: string;
  hostName: string;
  hostOnline: boolean;
  home: string;
  /** May act, and not only read. */
  operator: boolean;
}

export const ChatContext = createContext<Chat | undefined>(undefined);

export function useChat(): Chat {
  const chat = use(ChatContext);
  if (!chat) throw new Error("This belongs inside a chat.");
  return chat;
}

/** The item with its text as it grows. */
export function useLive(item: Item): HeldItem {
  return useItem(useChat().transcript, item.id) ?? { ...item, heldSize: item.textSize };
}

export const pathIn = (chat: Chat, path: string) => shortPath(path, chat);
