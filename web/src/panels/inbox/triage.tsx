import { Decision } from "@proto/approval_pb";
import { type Entry, FeedView } from "@proto/feed_pb";
import { ArrowUpRight, Bookmark, BookmarkX, Check, Forward, Mail, MailOpen, Undo2 } from "lucide-react";
import { hub } from "@/api/hub";
import { feed } from "@/inbox/api";
import { ShareDialog } from "@/inbox/ShareDialog";
import { contentAt } from "@/shell/address";
import { allowed } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { FormDialog, showDialog } from "@/ui/Dialog";

export const mark = ({ id }: Entry, change: { read?: boolean; saved?: boolean; dismissed?: boolean }) =>
  feed.updateFeed({ filter: { view: FeedView.ALL, entryIds: [id] }, ...change });

export const keepsAgentWaiting = ({ approvalId, resolved, dismissed }: Entry) =>
  !!approvalId && !resolved && !dismissed;

/** An open approval leaves the inbox only with an answer. */
function offerToDeny({ approvalId, title }: Entry): void {
  showDialog(
    <FormDialog
      title="Deny this request?"
      description="It waits for an answer, so it stays in the inbox until it has one."
      action="Deny"
      danger
      onSubmit={() => hub.approvals.answerApproval({ approvalId, decision: Decision.DENY })}
    >
      <p className="verbatim">{title}</p>
    </FormDialog>,
  );
}

/** What can be done with an entry, each with the key that does it in the list. */
export function triageFor(entry: Entry) {
  const { link, read, saved, dismissed } = entry;
  const place = contentAt(new URL(link, location.origin));
  const open = { key: "o", title: "Open", icon: ArrowUpRight, run: () => openPanel(place.name, place.params) };
  const changes = [
    {
      key: "e",
      title: dismissed ? "Bring back" : "Dismiss",
      icon: dismissed ? Undo2 : Check,
      run: () => (keepsAgentWaiting(entry) ? offerToDeny(entry) : mark(entry, { dismissed: !dismissed })),
    },
    {
      key: "s",
      title: saved ? "Unsave" : "Save",
      icon: saved ? BookmarkX : Bookmark,
      run: () => mark(entry, { saved: !saved }),
    },
    {
      key: "u",
      title: read ? "Mark unread" : "Mark read",
      icon: read ? Mail : MailOpen,
      run: () => mark(entry, { read: !read }),
    },
    {
      key: "a",
      title: "Share to agent",
      icon: Forward,
      run: () => showDialog(<ShareDialog title={entry.title} entryId={entry.id} />),
    },
  ];
  const all = [...(link && link !== "/inbox" ? [open] : []), ...changes];
  return allowed(all.map((each) => ({ ...each, group: "This entry", operator: each !== open })));
}
