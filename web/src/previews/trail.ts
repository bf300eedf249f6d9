/** A pane's own history. The browser's is shared with Truss's page, so its Back might leave the pane. */

const MOST_STEPS = 100;

export interface Trail {
  paths: string[];
  index: number;
  /** Counts the times that the person asked for a path, each of which loads it. */
  visits: number;
  /** The page that was asked for has not yet said where it is, which may be elsewhere after a redirect. */
  arriving: boolean;
}

export type Move =
  { kind: "visit"; path: string } | { kind: "travel"; by: number } | { kind: "heard"; path: string; replaced: boolean };

export const trailFrom = (path: string): Trail => ({ paths: [path], index: 0, visits: 0, arriving: true });

export const pathAt = ({ paths, index }: Trail) => paths[index] ?? "/";

export const canTravel = ({ paths, index }: Trail, by: number) => index + by in paths;

function extended(trail: Trail, path: string): Trail {
  if (path === pathAt(trail)) return trail;
  const paths = [...trail.paths.slice(0, trail.index + 1), path].slice(-MOST_STEPS);
  return { ...trail, paths, index: paths.length - 1 };
}

export function moved(trail: Trail, move: Move): Trail {
  const asked = { visits: trail.visits + 1, arriving: true };
  if (move.kind === "visit") return { ...extended(trail, move.path), ...asked };
  if (move.kind === "travel") {
    return canTravel(trail, move.by) ? { ...trail, index: trail.index + move.by, ...asked } : trail;
  }
  if (!trail.arriving && !move.replaced) return extended(trail, move.path);
  return { ...trail, paths: trail.paths.with(trail.index, move.path), arriving: false };
}

/** The path that is meant by what was typed or pasted as an address. */
export function pathMeant(typed: string): string {
  const rest = typed.trim().replace(/^(https?:\/\/[^/?#]*|(localhost|[\d.]+):\d+)/i, "");
  const { pathname, search, hash } = new URL(`http://preview/${rest.replace(/^[\s/\\]+/, "")}`);
  return pathname.replace(/^\/+/, "/") + search + hash;
}
