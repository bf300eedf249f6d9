// Where an element was written, as frameworks note it in development.

/** @typedef {{file: string, line?: number, column?: number, map?: string}} Written */

const SOURCE_MAP_MS = 3000;
const ASTRO_NOTES = ["data-astro-source-file", "data-astro-source-loc"];

/** @type {WeakMap<Node, Record<string, string | null>>} */
const removedNotes = new WeakMap();

/** Astro's toolbar takes these attributes away once it has read them. */
function keepAstroNotes() {
  new MutationObserver((changes) => {
    for (const { target, attributeName, oldValue } of changes) {
      removedNotes.set(target, { ...removedNotes.get(target), [String(attributeName)]: oldValue });
    }
  }).observe(document, { subtree: true, attributeFilter: ASTRO_NOTES, attributeOldValue: true });
}

/** @param {Element} element */
function astroOrigin(element) {
  const [file, place] = ASTRO_NOTES.map((name) => element.getAttribute(name) ?? removedNotes.get(element)?.[name]);
  return file ? { file, line: Number.parseInt(place ?? "", 10) } : undefined;
}

/** @param {any} element */
function svelteOrigin(element) {
  const place = element.__svelte_meta?.loc;
  // Before version 5, which dropped `char`, lines count from 0.
  return place && { file: place.file, line: place.line + ("char" in place ? 1 : 0) };
}

/**
 * Vue tells only the file. Its inspector plugin adds the line.
 * @param {any} element
 */
function vueOrigin(element) {
  const node = element.__vnode;
  const inspected = node?.props?.__v_inspector ?? element.getAttribute("data-v-inspector") ?? "";
  const [, path, line] = /^(.+):(\d+):\d+$/.exec(inspected) ?? [];
  if (path) return { file: path, line: Number(line) };
  const file = node?.ctx?.type.__file;
  return file ? { file } : undefined;
}

/**
 * What a library's component made is traced to where the app uses that component.
 * @param {any} element
 * @returns {Promise<Written | undefined>}
 */
async function reactOrigin(element) {
  const key = Object.keys(element).find((name) => name.startsWith("__reactFiber$"));
  for (let fiber = key && element[key]; fiber; fiber = fiber._debugOwner) {
    if (fiber._debugSource) return { file: fiber._debugSource.fileName, line: fiber._debugSource.lineNumber };
    // From version 19 there is a stack in its place, whose second frame is the compiled script's.
    const frames = String(fiber._debugStack?.stack).match(/^.*:\d+:\d+\)?$/gm);
    const [, file, line, column] = /(https?:\/\/.+):(\d+):(\d+)/.exec(frames?.[1] ?? "") ?? [];
    if (!file?.startsWith(`${location.origin}/`) || file.includes("node_modules")) continue;
    const map = await sourceMapOf(file);
    return map ? { file, line: Number(line), column: Number(column), map } : undefined;
  }
}

/** @param {string} script */
async function sourceMapOf(script) {
  const signal = AbortSignal.timeout(SOURCE_MAP_MS);
  const read = async (/** @type {string | URL} */ url) => (await plainFetch(url, { signal })).text();
  const address = [...(await read(script)).matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].at(-1)?.[1];
  if (!address?.startsWith("data:")) return address && read(new URL(address, script));
  // The page's policy may forbid fetching it.
  const bytes = atob(address.slice(address.indexOf(",") + 1));
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

/**
 * Its own, or else that of the nearest element round it.
 * @param {Element} element
 */
async function originOf(element) {
  for (let each = /** @type {Element | null} */ (element); each; each = each.parentElement) {
    const origin = svelteOrigin(each) ?? vueOrigin(each) ?? (await reactOrigin(each)) ?? astroOrigin(each);
    if (origin) return { ...origin, inside: each !== element };
  }
}
