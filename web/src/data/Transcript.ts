import type { Client } from "@connectrpc/connect";
import type { Cursor } from "@proto/common_pb";
import type { Item, ItemService } from "@proto/item_pb";
import type { Rewind, RewindService } from "@proto/rewind_pb";
import type { Session, SessionService } from "@proto/session_pb";
import type { Turn, TurnService } from "@proto/turn_pb";
import { type Change, type TextAppend, Topic } from "@proto/watch_pb";
import { messageOf, reasonOf } from "@/api/errors";
import { allPages, joinPieces } from "@/api/reading";
import { millis } from "@/lib/format";
import { backoff, pause } from "@/lib/waiting";
import type { Feed } from "./Watcher";

const PAGE_ROWS = 150;
const LEAD_ROWS = 60;

export interface TranscriptApi {
  items: Pick<Client<typeof ItemService>, "listItems" | "getItem" | "readItemText">;
  rewinds: Pick<Client<typeof RewindService>, "listRewinds">;
  sessions: Pick<Client<typeof SessionService>, "getSession">;
  turns: Pick<Client<typeof TurnService>, "listTurns">;
}

/** An item whose `text` is as much of its beginning as is held here: `heldSize` of its `textSize` bytes. */
export type HeldItem = Item & { heldSize: number };

/** All but the text, which grows without making a new outline. */
export interface Outline {
  /** With its settings and commands. Absent until the first load. */
  session?: Session;
  /** The pages read so far, in transcript order. Read an item's text with `Transcript.item`. */
  items: readonly Item[];
  /** In order. Those that had ended before the load follow a moment after it. */
  turns: readonly Turn[];
  /** All of the session's that hold turns, oldest first. They come with the turns that had ended. */
  rewinds: readonly Rewind[];
  /** Those have come. */
  allTurnsRead: boolean;
  hasOlder: boolean;
  /** How many times it was listed afresh. 0 while the first load is under way. */
  loads: number;
  deleted: boolean;
  /** Why the last load failed. It is being tried again. */
  error: string;
}

const encoder = new TextEncoder();
const utf8Size = (text: string) => encoder.encode(text).length;

/**
 * One session's turns and items, from its end back to wherever the reader has scrolled: those of its conversation, or
 * those that one rewind holds. Rows that have left are kept out of sight, so that a late read cannot bring them back.
 */
export class Transcript implements Feed {
  readonly topic = Topic.TRANSCRIPT;
  outline: Outline = {
    items: [],
    turns: [],
    rewinds: [],
    allTurnsRead: false,
    hasOlder: false,
    loads: 0,
    deleted: false,
    error: "",
  };
  /** When a change last arrived, by this device's clock. */
  changedAt = 0;

  private items = new Map<string, HeldItem>();
  private turns = new Map<string, Turn>();
  private rewinds = new Map<string, Rewind>();
  /** Items before this position are held only because they changed. They are not shown, as their neighbours are not. */
  private floor = 0;
  private olderToken = "";
  private olderPage?: Promise<void>;
  /** For each item that is being fetched again, the appends that arrived meanwhile. */
  private readonly refetching = new Map<string, Change[]>();
  private readonly listeners = new Set<() => void>();
  private left = new AbortController().signal;

  constructor(
    readonly sessionId: string,
    private readonly api: TranscriptApi,
    readonly rewindId = "",
  ) {}

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  item(id: string): HeldItem | undefined {
    return this.items.get(id);
  }

  async load(signal: AbortSignal): Promise<Cursor | undefined> {
    const { sessionId, rewindId } = this;
    this.left = signal;
    try {
      const [page, turnPages, { session, cursor }] = await Promise.all([
        this.api.items.listItems({ sessionId, rewindId, pageSize: PAGE_ROWS, fromEnd: true }, { signal }),
        allPages((paging) =>
          this.api.turns.listTurns({ sessionId, rewindId, ...paging, unfinished: true }, { signal }),
        ),
        this.api.sessions.getSession({ sessionId }, { signal }),
      ]);
      this.items = new Map();
      this.turns = new Map(turnPages.flatMap(({ turns }) => turns).map((turn) => [turn.id, turn]));
      this.rewinds = new Map();
      this.addPage(page);
      this.publish({ session, allTurnsRead: false, loads: this.outline.loads + 1, error: "" });
      void this.loadEndedTurns(this.turns, this.rewinds);
      return [page.cursor, turnPages[0].cursor, cursor].reduce((a, b) => (a && b && b.revision < a.revision ? b : a));
    } catch (error) {
      if (reasonOf(error) !== "NOT_FOUND") throw error;
      this.publish({ deleted: true });
      return undefined;
    }
  }

  fail(error: unknown): void {
    this.publish({ error: messageOf(error) });
  }

  apply(changes: Change[]): void {
    let reshaped = false;
    let { session } = this.outline;
    for (const change of changes) {
      const { kind } = change;
      if (kind.case === "append") this.append(change, kind.value);
      else if (kind.case === "item") this.put(kind.value);
      else if (kind.case === "turn") this.turns.set(kind.value.id, kind.value);
      else if (kind.case === "rewind") this.rewinds.set(kind.value.id, kind.value);
      else if (kind.case === "session") session = kind.value;
      else if (kind.case === "deletion") this.publish({ deleted: true });
      reshaped ||= kind.case === "item" || kind.case === "turn" || kind.case === "rewind";
      if (kind.case !== "session") this.changedAt = Date.now();
    }
    if (session !== this.outline.session) this.outline = { ...this.outline, session };
    if (reshaped) this.publish();
    else if (changes.length > 0) this.notify();
  }

  /** Reads the page before those held. Calls made meanwhile share the one read. */
  loadOlder(pageSize = PAGE_ROWS): Promise<void> {
    const { sessionId, rewindId, olderToken: pageToken } = this;
    if (!pageToken) return Promise.resolve();
    this.olderPage ??= this.api.items
      .listItems({ sessionId, rewindId, pageSize, fromEnd: true, pageToken })
      .then((page) => {
        if (pageToken !== this.olderToken) return;
        this.addPage(page);
        this.publish();
      })
      .finally(() => {
        this.olderPage = undefined;
      });
    return this.olderPage;
  }

  /** Reads back until an item that `wanted` accepts is held, or the beginning is. */
  async loadBackTo(wanted: (item: Item) => boolean): Promise<void> {
    while (this.outline.hasOlder && !this.outline.items.some(wanted)) await this.loadOlder(1000);
  }

  /**
   * Reads back until an item is held, with some of those before it, and gives it. It reads no further for one that
   * is in another rewind, or in none. Fails at once if there is no such item.
   */
  async reach(itemId: string): Promise<Item | undefined> {
    const item = this.item(itemId) ?? (await this.api.items.getItem({ sessionId: this.sessionId, itemId })).item;
    if (item?.rewindId !== this.rewindId) return item;
    await this.loadBackTo(({ position }) => position <= item.position - LEAD_ROWS);
    const { parentId } = item;
    if (parentId && !this.outline.items.some(({ id }) => id === parentId))
      await this.loadBackTo(({ id }) => id === parentId);
    return item;
  }

  /** Reads the part of an item's text that did not travel inline. Appends then keep it whole. */
  async loadText(itemId: string): Promise<void> {
    for (let from = this.item(itemId); from && from.heldSize < from.textSize; from = this.item(itemId)) {
      const pieces = this.api.items.readItemText({ sessionId: this.sessionId, itemId, offset: from.heldSize });
      let epoch = from.textEpoch;
      const rest = await joinPieces(
        (async function* () {
          for await (const piece of pieces) {
            epoch = piece.textEpoch;
            yield piece;
          }
        })(),
      );
      const text = from.text + new TextDecoder("utf-8", { ignoreBOM: true }).decode(await rest.arrayBuffer());
      const heldSize = from.heldSize + rest.size;
      const now = this.item(itemId);
      // The text was replaced, and the stream brings its new beginning.
      if (!now || rest.size === 0 || epoch !== from.textEpoch || epoch !== now.textEpoch) return;
      if (heldSize <= now.heldSize) continue;
      this.items.set(itemId, { ...now, text, heldSize, textSize: Math.max(now.textSize, heldSize) });
      this.notify();
    }
  }

  /** A long chat has thousands, and its last page need not wait for them. What the stream has brought stands. */
  private async loadEndedTurns(turns: Map<string, Turn>, rewinds: Map<string, Rewind>): Promise<void> {
    const { sessionId, rewindId, left: signal } = this;
    const list = () =>
      Promise.all([
        allPages((paging) => this.api.turns.listTurns({ sessionId, rewindId, ...paging }, { signal })),
        allPages((paging) => this.api.rewinds.listRewinds({ sessionId, ...paging }, { signal })),
      ]);
    const pages = await this.persist(list);
    if (!pages || turns !== this.turns) return;
    for (const turn of pages[0].flatMap((page) => page.turns)) {
      if (!turns.has(turn.id)) turns.set(turn.id, turn);
    }
    for (const rewind of pages[1].flatMap((page) => page.rewinds)) {
      if (!rewinds.has(rewind.id)) rewinds.set(rewind.id, rewind);
    }
    this.publish({ allTurnsRead: true });
  }

  /** Tries a read until it succeeds, its subject is gone, or nobody is looking. */
  private async persist<T>(read: () => Promise<T>): Promise<T | undefined> {
    for (let failures = 1; !this.left.aborted; failures++) {
      try {
        return await read();
      } catch (error) {
        if (reasonOf(error) === "NOT_FOUND") break;
        await pause(backoff(failures), this.left);
      }
    }
  }

  private addPage({ items, nextPageToken }: { items: Item[]; nextPageToken: string }): void {
    for (const item of items) this.put(item);
    this.olderToken = nextPageToken;
    this.floor = nextPageToken ? (items[0]?.position ?? this.floor) : 0;
  }

  private put(item: Item): void {
    const held = this.item(item.id);
    if (held && held.revision > item.revision) return;
    const heldSize = utf8Size(item.text);
    if (held?.textEpoch === item.textEpoch && held.heldSize > heldSize) {
      const textSize = Math.max(item.textSize, held.heldSize);
      this.items.set(item.id, { ...item, text: held.text, heldSize: held.heldSize, textSize });
    } else {
      this.items.set(item.id, { ...item, heldSize });
    }
  }

  private append(change: Change, { itemId, offset, text }: TextAppend): void {
    const waiting = this.refetching.get(itemId);
    const held = this.item(itemId);
    const textSize = offset + utf8Size(text);
    if (waiting) {
      waiting.push(change);
    } else if (held && (change.revision <= held.revision || (offset < held.textSize && textSize <= held.textSize))) {
      // A read of the item or of its text has brought this already.
    } else if (held?.textSize === offset) {
      const whole = held.heldSize === offset && { text: held.text + text, heldSize: textSize };
      this.items.set(itemId, { ...held, ...whole, textSize, revision: change.revision });
    } else {
      void this.refetch(itemId);
    }
  }

  private async refetch(itemId: string): Promise<void> {
    const waiting: Change[] = [];
    this.refetching.set(itemId, waiting);
    const fetched = await this.persist(() => this.api.items.getItem({ sessionId: this.sessionId, itemId }));
    if (fetched?.item) this.put(fetched.item);
    this.refetching.delete(itemId);
    this.apply(waiting);
    this.publish();
  }

  private publish(news: Partial<Outline> = {}): void {
    this.outline = {
      ...this.outline,
      items: [...this.items.values()]
        .filter((item) => item.rewindId === this.rewindId && item.position >= this.floor)
        .sort((a, b) => a.position - b.position),
      turns: [...this.turns.values()]
        .filter((turn) => turn.rewindId === this.rewindId)
        .sort((a, b) => a.number - b.number),
      rewinds: [...this.rewinds.values()]
        .filter((rewind) => !rewind.returned)
        .sort((a, b) => millis(a.createTime) - millis(b.createTime)),
      hasOlder: this.olderToken !== "",
      ...news,
    };
    this.notify();
  }

  private notify(): void {
    for (const listener of this.listeners) listener();
  }
}
