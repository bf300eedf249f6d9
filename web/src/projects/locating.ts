/** Which file a path means, as an agent, a tool or a document wrote it. */

import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { nameOf, parentOf, pathIn } from "@/lib/paths";
import { type Checkout, checkoutOf, knownCheckout, type Whereabouts } from "./checkout";

/** Where relative paths start. Without `root`, the top of its checkout bounds them. */
export type Origin = Whereabouts & { root?: string };

export async function topOf({ root, ...where }: Origin): Promise<Checkout> {
  return root ? { hostId: where.hostId, root } : (knownCheckout(where) ?? checkoutOf(where));
}

/** From the top, the likeliest first: as a shell in the folder reads it, and as a forge reads `/a.txt`. */
export function readings({ root }: Checkout, folder: string, path: string): string[] {
  const fromTop = path.split("/").includes("..") ? undefined : pathIn(root, root, `./${path}`);
  return [...new Set([pathIn(root, folder, path), fromTop])].filter((reading) => reading !== undefined);
}

/** The path of a folder ends with `/`. */
async function lookUp(checkout: Checkout, path: string): Promise<string | undefined> {
  if (!path) return "/";
  try {
    const pages = await allPages((page) => hub.files.listFiles({ ...checkout, path: parentOf(path), ...page }));
    const entry = pages.flatMap(({ entries }) => entries).find(({ name }) => name === nameOf(path));
    return entry && (entry.folder ? `${path}/` : path);
  } catch (error) {
    if (["NOT_FOUND", "FILE_FAILED"].includes(reasonOf(error) ?? "")) return undefined;
    throw error;
  }
}

/**
 * What it may mean, from the top. The path of a folder ends with `/`. Agents often give only the end of a path, and
 * tools one from the folder that they ran in, so any file whose path ends so will do if no other does.
 */
export async function locate(checkout: Checkout, folder: string, path: string): Promise<string[]> {
  for (const reading of readings(checkout, folder, path)) {
    const found = await lookUp(checkout, reading);
    if (found) return [found];
  }
  if (path.startsWith("/")) return [];
  const end = path.replace(/^(\.\/)+/, "");
  const { paths } = await hub.files.findFiles({ ...checkout, query: end, pageSize: 1000 });
  return paths.filter((each) => each.endsWith(`/${end}`));
}
