/** This tab's one stream from the hub, and when it may be held. */

import { hub } from "@/api/hub";
import { newId } from "@/lib/ids";
import { usePage } from "@/lib/page";
import { stored } from "@/lib/stored";
import { type Feed, type OutputFeed, Watcher } from "./Watcher";

/** Over HTTP/1.1 a browser gives all tabs of one origin six connections, and calls need some of them. */
const STREAMS = 3;
const CLOCK_CHECK_MS = 5000;
/** Long enough to span a panel that moves, or a glance at another one. */
const LINGER_MS = 10_000;

const watcher = new Watcher(hub.watch.watch);
export const useLink = watcher.useLink;
export const followOutput = (feed: OutputFeed) => watcher.followOutput(feed);
export const reconnect = () => watcher.reopen();

const held = new Map<Feed, { holders: number; unfollow: () => void; released?: () => void }>();

/** Keeps a feed current until a little after its last holder has called the returned function. */
export function hold(feed: Feed, released?: () => void): () => void {
  const entry = held.get(feed) ?? { holders: 0, unfollow: watcher.follow(feed), released };
  held.set(feed, entry);
  entry.holders++;
  return () => {
    setTimeout(() => {
      if (--entry.holders > 0) return;
      held.delete(feed);
      entry.unfollow();
      entry.released?.();
    }, LINGER_MS);
  };
}

/** The visible tabs that were used last hold streams, other visible ones poll, and hidden ones do neither. */
export function shareConnections(): void {
  const tab = newId();
  const streaming = stored("streams", { tabs: [] as string[] });
  const others = () => streaming.getState().tabs.filter((other) => other !== tab);
  const claim = () => streaming.setState({ tabs: [tab, ...others()].slice(0, STREAMS) });
  const release = () => streaming.setState({ tabs: others() });
  const claimIfVisible = () => (usePage.getState().visible ? claim() : release());

  streaming.subscribe(({ tabs }) => {
    if (!usePage.getState().visible) watcher.setMode("off");
    else watcher.setMode(tabs.includes(tab) ? "stream" : "poll");
  });
  usePage.subscribe((page, before) => page.visible !== before.visible && claimIfVisible());
  addEventListener("focus", claimIfVisible);
  addEventListener("pageshow", claimIfVisible);
  addEventListener("pagehide", release);
  addEventListener("online", reconnect);
  claimIfVisible();

  let checked = Date.now();
  setInterval(() => {
    // No event says that the machine has slept, but this timer is then late.
    if (Date.now() - checked > 3 * CLOCK_CHECK_MS) reconnect();
    checked = Date.now();
    const { tabs } = streaming.getState();
    if (usePage.getState().visible && !tabs.includes(tab) && tabs.length < STREAMS) claim();
  }, CLOCK_CHECK_MS);
}
