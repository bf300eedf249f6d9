import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Cursor } from "@proto/common_pb";
import type { ReadTerminalRequestSchema, TerminalOutput } from "@proto/terminal_pb";
import { type Change, Topic, type WatchRequestSchema, type WatchResponse } from "@proto/watch_pb";
import { create } from "zustand";
import { backoff, pause } from "@/lib/waiting";

/** Three missed heartbeats. */
const SILENCE_MS = 45_000;
const POLL_MS = 1000;
/** Of terminal output. A shorter piece is the last for now. */
const FULL_PIECE = 64 * 1024;

/** Something that holds a copy of the hub's rows for one interest. */
export interface Feed {
  readonly topic: Topic;
  readonly sessionId?: string;
  /** Replaces what it holds with the hub's present state, and says when that was read. On failure it keeps all. */
  load(signal: AbortSignal): Promise<Cursor | undefined>;
  apply(changes: Change[]): void;
  /** A load failed, and will be tried again. */
  fail(error: unknown): void;
}

/** One terminal's output. It has no rows to load, and an offset in place of a cursor. */
export interface OutputFeed {
  /** Asked each time that a stream opens. */
  position(): MessageInitShape<typeof ReadTerminalRequestSchema>;
  /** It must not wait: a feed that cannot keep up stops following for a while. */
  take(output: TerminalOutput): void;
}

/** Holding the stream open, opening it briefly to catch up, or leaving the connection to other tabs. */
export type WatchMode = "stream" | "poll" | "off";

type Open = (
  request: MessageInitShape<typeof WatchRequestSchema>,
  options: { signal: AbortSignal },
) => AsyncIterable<WatchResponse>;

interface Follower {
  feed: Feed;
  left: AbortSignal;
  /** Its rows are loaded, so it has a place in the stream. */
  ready: boolean;
  cursor?: Cursor;
}

/** Keeps any number of feeds up to date over one Watch stream. */
export class Watcher {
  readonly useLink = create(() => ({
    state: "connecting" as "connecting" | "connected" | "reconnecting",
    problems: [] as string[],
  }));
  private readonly followers = new Set<Follower>();
  private readonly outputs = new Set<OutputFeed>();
  private mode: WatchMode = "stream";
  private run = new AbortController();

  constructor(private readonly open: Open) {}

  /** Loads the feed, then keeps it current until the returned function is called. */
  follow(feed: Feed): () => void {
    const leave = new AbortController();
    const follower = { feed, left: leave.signal, ready: false };
    this.followers.add(follower);
    void this.load(follower);
    return () => {
      leave.abort();
      this.followers.delete(follower);
      this.reopen();
    };
  }

  /** Passes on a terminal's output until the returned function is called. */
  followOutput(feed: OutputFeed): () => void {
    this.outputs.add(feed);
    this.reopen();
    return () => {
      if (this.outputs.delete(feed)) this.reopen();
    };
  }

  setMode(mode: WatchMode): void {
    if (mode === this.mode) return;
    this.mode = mode;
    this.reopen();
  }

  /** Drops the stream and opens another from the latest cursors. Calls in quick succession open one. */
  reopen(): void {
    this.run.abort();
    this.run = new AbortController();
    void this.keepOpen(this.run.signal);
  }

  private async load(follower: Follower): Promise<void> {
    for (let failures = 1; !follower.left.aborted; failures++) {
      try {
        follower.cursor = await follower.feed.load(follower.left);
        follower.ready = true;
        this.reopen();
        return;
      } catch (error) {
        if (!follower.left.aborted) follower.feed.fail(error);
        await pause(backoff(failures), follower.left);
      }
    }
  }

  private async keepOpen(stopped: AbortSignal): Promise<void> {
    let failures = 0;
    await pause(5, stopped);
    while (!stopped.aborted && this.mode !== "off") {
      const followers = [...this.followers].filter((follower) => follower.ready);
      if (followers.length + this.outputs.size === 0) return;
      const caughtUp = await this.read(followers, stopped);
      if (stopped.aborted) return;
      failures = caughtUp ? 0 : failures + 1;
      if (caughtUp && this.mode === "poll") {
        await pause(POLL_MS, stopped);
      } else {
        this.useLink.setState({ state: "reconnecting" });
        await pause(backoff(failures), stopped);
      }
    }
  }

  /** Reads one stream to its end, and says whether every feed had caught up by then. */
  private async read(followers: Follower[], stopped: AbortSignal): Promise<boolean> {
    const call = new AbortController();
    const signal = AbortSignal.any([stopped, call.signal]);
    const outputs = [...this.outputs];
    const interests = [
      ...followers.map(({ feed, cursor }) => ({ topic: feed.topic, sessionId: feed.sessionId, cursor })),
      ...outputs.map((feed) => ({ topic: Topic.TERMINAL_OUTPUT, terminal: feed.position() })),
    ];
    const behind = new Set<Follower | OutputFeed>([...followers, ...outputs]);
    let watchdog = setTimeout(() => call.abort(), SILENCE_MS);
    try {
      for await (const { updates, problems } of this.open({ interests }, { signal })) {
        if (signal.aborted) break;
        clearTimeout(watchdog);
        watchdog = setTimeout(() => call.abort(), SILENCE_MS);
        this.connected(problems);
        for (const update of updates) {
          const output = outputs[update.interest - followers.length];
          if (output && update.output && this.outputs.has(output)) {
            output.take(update.output);
            if (!update.output.replay || update.output.data.length < FULL_PIECE) behind.delete(output);
          }
          const follower = followers[update.interest];
          if (!follower?.ready) continue;
          if (update.reset) {
            this.reload(follower);
            continue;
          }
          follower.feed.apply(update.changes);
          follower.cursor = update.cursor;
          if (update.current) behind.delete(follower);
        }
        if (this.mode === "poll" && behind.size === 0) break;
      }
    } catch (error) {
      if (!signal.aborted) console.info("The stream from the hub was cut.", error);
    } finally {
      clearTimeout(watchdog);
      call.abort();
    }
    return behind.size === 0;
  }

  /** Listing again is shorter than a replay from the beginning, and the old rows stay up until the new ones are in. */
  private reload(follower: Follower): void {
    follower.ready = false;
    this.reopen();
    void this.load(follower);
  }

  private connected(problems: string[]): void {
    const link = this.useLink.getState();
    if (link.state !== "connected" || link.problems.join() !== problems.join()) {
      this.useLink.setState({ state: "connected", problems });
    }
  }
}
