import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** Milliseconds since the epoch; 0 for an absent time. */
export function millis(time: Timestamp | undefined): number {
  return time ? timestampMs(time) : 0;
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** 950, 48.2k, 227k, 1.2M. */
export function compact(count: number): string {
  return count.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }).replace("K", "k");
}

export function byteSize(bytes: number): string {
  if (bytes < 1024) return plural(bytes, "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${"KMGT"[power - 1]}iB`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`;
}

/** 0.82 s, 4.1 s, 42 s, 3 min 5 s, 2 h 10 min. */
export function duration(ms: number): string {
  if (ms < 10 * SECOND) return `${(Math.max(ms, 0) / SECOND).toFixed(ms < SECOND ? 2 : 1)} s`;
  return wholeSeconds(ms);
}

/** As `duration`, for a figure that ticks once a second. */
export function wholeSeconds(ms: number): string {
  const seconds = Math.floor((Math.max(ms, 0) % MINUTE) / SECOND);
  if (ms < MINUTE) return `${seconds} s`;
  const minutes = Math.floor((ms % HOUR) / MINUTE);
  return ms < HOUR ? `${minutes} min ${seconds} s` : `${Math.floor(ms / HOUR)} h ${minutes} min`;
}

/** now, 5m, 2h, 3d. */
export function age(ms: number): string {
  if (ms < MINUTE) return "now";
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)}m`;
  return ms < DAY ? `${Math.floor(ms / HOUR)}h` : `${Math.floor(ms / DAY)}d`;
}

export function dateTime(time: Timestamp | undefined): string {
  return new Date(millis(time)).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** A path from `folder` if it is inside it, else from `~` if it is inside `home`, else as it is. */
export function shortPath(path: string, { folder = "", home = "" }): string {
  if (folder && path.startsWith(`${folder}/`)) return path.slice(folder.length + 1);
  return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

export const percent = (share: number) => `${Math.round(share * 100)}%`;
