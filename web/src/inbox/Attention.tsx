/** Keeps the unread count current, and draws attention as this browser was told to. */

import { FeedView } from "@proto/feed_pb";
import { Topic } from "@proto/watch_pb";
import { useEffect } from "react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { hold } from "@/data/link";
import { type Feed, Watcher } from "@/data/Watcher";
import { millis } from "@/lib/format";
import { usePage } from "@/lib/page";
import { contentAt } from "@/shell/address";
import { useReading } from "@/shell/current";
import { openPanel } from "@/shell/dock";
import { useWatched } from "@/shell/useWatched";
import { reportFailure } from "@/ui/Toasts";
import { feed, feedChanges, updateAll } from "./api";
import { useAlerts, useUnread } from "./state";

export default function Attention() {
  useWatched(feedChanges, "counts", count);
  const { badge, occasions } = useAlerts();
  const { count: unread, sessionIds } = useUnread();
  const alerting = badge || occasions.length > 0;
  useEffect(() => (alerting ? standForElection() : undefined), [alerting]);
  useEffect(() => drawBadge(badge ? unread : 0), [badge, unread]);
  useEffect(followClicks, []);

  const reading = useReading();
  const operator = useIsOperator();
  useEffect(() => {
    for (const sessionId of operator ? sessionIds.filter((id) => reading[id]) : []) {
      reportFailure(updateAll({ filter: { view: FeedView.UNREAD, sessionId }, read: true }));
    }
  }, [operator, reading, sessionIds]);
  return null;
}

async function count(signal?: AbortSignal) {
  const counts = await feed.getFeedCounts({}, { signal });
  useUnread.setState({ count: counts.unread, sessionIds: counts.unreadSessionIds });
  return counts;
}

/** One tab of the browser shows notifications, and keeps a feed-only stream while it is hidden. */
function standForElection(): () => void {
  const retired = new AbortController();
  const { signal } = retired;
  async function serve() {
    const entries = announcer();
    const own = new Watcher(hub.watch.watch);
    const choose = () => own.setMode(usePage.getState().visible ? "off" : "stream");
    choose();
    const endings = [usePage.subscribe(choose), own.follow(entries), hold(entries)];
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    for (const end of endings) end();
  }
  // A page on plain HTTP has neither locks nor notifications.
  navigator.locks?.request("truss.feed", { signal }, serve).catch(() => {});
  return () => retired.abort();
}

function announcer(): Feed {
  const shown = new Set<string>();
  return {
    topic: Topic.FEED,
    load: async (signal) => (await count(signal)).cursor,
    apply(changes) {
      if (changes.length > 0 && !usePage.getState().visible) count().catch(console.info);
      for (const { kind } of changes) {
        if (kind.case !== "entry") continue;
        const { id: tag, source, title: body, link, occasion, announceTime, read, resolved, dismissed } = kind.value;
        if (read || resolved || dismissed) {
          if (shown.delete(tag))
            void withWorker(async (worker) => (await worker.getNotifications({ tag }))[0]?.close());
        } else if (millis(announceTime) && !shown.has(tag) && useAlerts.getState().occasions.includes(occasion)) {
          shown.add(tag);
          void withWorker((worker) => worker.showNotification(source || "Truss", { tag, body, data: link }));
        }
      }
    },
    fail() {},
  };
}

const withWorker = (work: (worker: ServiceWorkerRegistration) => Promise<void>) =>
  navigator.serviceWorker.ready.then(work).catch(console.info);

function followClicks(): () => void {
  function open({ data }: MessageEvent<string>) {
    const { name, params } = contentAt(new URL(data, location.origin));
    openPanel(name, params);
  }
  navigator.serviceWorker?.addEventListener("message", open);
  return () => navigator.serviceWorker?.removeEventListener("message", open);
}

function drawBadge(unread: number): void {
  document.querySelector("link[rel=icon]")?.setAttribute("href", unread > 0 ? "/icon-unread.svg" : "/icon.svg");
  navigator.setAppBadge?.(unread).catch(console.info);
}
