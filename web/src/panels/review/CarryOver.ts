/** Takes the comments that 0.1.0 kept in this browser to the hub. */

import type { Session } from "@proto/session_pb";
import { useEffect } from "react";
import { useIsOperator } from "@/api/device";
import { sessions, useTable } from "@/data/tables";
import { saveComment, startComment } from "@/diff/review";
import { readStored, writeStored } from "@/lib/stored";
import { recentFirst, worksIn } from "@/projects/checkout";

interface OldComment {
  path: string;
  diff: string;
  removed: boolean;
  line: number;
  quote: string;
  text: string;
}

/** `review` is a card's id, a chat's, or `HOST:ROOT`. Comments on a checkout wait here until it has a chat. */
function ownerOf(review: string, chats: Session[]): string | undefined {
  const [, hostId, root] = /^(.*?):(.*)$/s.exec(review) ?? [];
  if (!hostId || !root) return review;
  return recentFirst(chats.filter((chat) => worksIn({ hostId, root }, chat)))[0]?.id;
}

function carryOver(chats: Session[]): void {
  const reviews = readStored<Record<string, OldComment[]>>("reviews", {});
  for (const [review, comments] of Object.entries(reviews)) {
    const owner = ownerOf(review, chats);
    if (!owner) continue;
    for (const { removed, text, ...place } of comments) {
      void saveComment(startComment({ ...place, owner, oldSide: removed, before: [], after: [] }, text));
    }
    delete reviews[review];
    writeStored("reviews", Object.keys(reviews).length > 0 ? reviews : undefined);
  }
}

export default function CarryOver() {
  const { rows, loaded } = useTable(sessions);
  const able = useIsOperator() && loaded;
  useEffect(() => void (able && carryOver(rows)), [able, rows.length]);
  return null;
}
