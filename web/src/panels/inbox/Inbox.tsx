import { FeedView } from "@proto/feed_pb";
import { CheckCheck, Inbox as InboxIcon } from "lucide-react";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { feed, feedChanges, updateAll } from "@/inbox/api";
import { Chooser, ProjectChooser } from "@/insight/Choosers";
import { useWatched } from "@/shell/useWatched";
import "@/projects/panels.css";
import { type PanelProps, usePanel } from "@/shell/panel";
import { IconButton } from "@/ui/Button";
import { Input, Select } from "@/ui/Field";
import { Segments } from "@/ui/Segments";
import { Empty, Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { Entries } from "./Entries";
import "./Inbox.css";
import { KINDS } from "./kinds";

const PAGE_ENTRIES = 40;
const VIEWS = { open: "Open", unread: "Unread", saved: "Saved", all: "All" };
const VIEW_OF = { open: FeedView.UNSPECIFIED, unread: FeedView.UNREAD, saved: FeedView.SAVED, all: FeedView.ALL };
const ORDERS = ["Most urgent", "Newest", "Oldest"].map((name, order) => ({ value: String(order), name }));

export default function Inbox({ params }: PanelProps) {
  const { setParams } = usePanel();
  const look = (change: Record<string, string | undefined>) => setParams({ ...change, entry: undefined });
  const operator = useIsOperator();
  const view = params.view && Object.hasOwn(VIEWS, params.view) ? (params.view as keyof typeof VIEWS) : "open";
  const filter = { view: VIEW_OF[view], kind: Number(params.kind) || 0, projectId: params.project, text: params.text };
  const request = { filter, order: Number(params.order) || 0, pageSize: PAGE_ENTRIES };
  const key = JSON.stringify(request);
  const [wanted, setWanted] = useState({ key, pages: 1 });
  const { value, error, reload } = useWatched(feedChanges, key, async (signal) => {
    const pages = [await feed.listFeed(request, { signal })];
    for (let last = pages[0]; last?.nextPageToken && wanted.key === key && pages.length < wanted.pages; ) {
      last = await feed.listFeed({ ...request, pageToken: last.nextPageToken }, { signal });
      pages.push(last);
    }
    return pages;
  });
  function more() {
    if (!value?.at(-1)?.nextPageToken || (wanted.key === key && wanted.pages > value.length)) return;
    setWanted({ key, pages: value.length + 1 });
    reload();
  }
  const filtered = view !== "open" || params.kind || params.project || params.text;

  return (
    <div className="tool">
      <div className="row tool-bar view-bar">
        <Segments label="View" value={view} choices={VIEWS} onChange={(view) => look({ view })} />
        <Chooser
          label="Kinds"
          choices={[...KINDS].map(([kind, { name }]) => ({ value: String(kind), name }))}
          value={params.kind}
          onChange={(kind) => look({ kind })}
        />
        <ProjectChooser value={params.project} onChange={(project) => look({ project })} />
        <Select aria-label="Order" value={request.order} choices={ORDERS} onChange={(order) => look({ order })} />
        <Input
          type="search"
          aria-label="Find an entry"
          placeholder="Find"
          defaultValue={params.text}
          onChange={(event) => look({ text: event.target.value || undefined })}
        />
        {operator && (
          <IconButton
            className="end"
            icon={CheckCheck}
            label="Mark all as read"
            onClick={() => reportFailure(updateAll({ filter, read: true }))}
          />
        )}
      </div>
      {!value && <Loading what="the inbox" error={error} />}
      {value && (
        <Entries key={key} id={params.entry} entries={value.flatMap((page) => page.entries)} onNearEnd={more}>
          <Empty icon={InboxIcon} title={filtered ? "Nothing matches" : "Nothing needs you"}>
            <p>Approvals, finished work, errors and agents' reports come here, and leave when they are dealt with.</p>
          </Empty>
        </Entries>
      )}
    </div>
  );
}
