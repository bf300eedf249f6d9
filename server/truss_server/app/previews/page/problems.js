// Tells the hub of the page's errors and failed requests.

const GATHER_MS = 400;
const MOST_AT_ONCE = 20;
const MOST_FOR_A_PAGE = 500;
const LONGEST_PROBLEM = 3000;
/** In characters. A request may outlive its page only if it has at most 64 KiB. */
const MOST_KEPT_ALIVE = 10_000;

/** Not the app's own wrapper, nor the one that reports. */
const plainFetch = fetch.bind(window);
/** @type {{kind: string, text: string, page: string}[]} */
const unsent = [];
let reported = 0;

/**
 * @param {"error" | "request"} kind
 * @param {string} text
 */
function report(kind, text) {
  if (unsent.length >= MOST_AT_ONCE || ++reported > MOST_FOR_A_PAGE) return;
  const ours = /\n.*\/\.truss\/page\.js.*/g;
  const told = text.replace(ours, "").replaceAll(`${location.origin}/`, "/").slice(0, LONGEST_PROBLEM).toWellFormed();
  if (unsent.push({ kind, text: told, page: location.pathname }) === 1) setTimeout(sendProblems, GATHER_MS);
}

function sendProblems() {
  if (unsent.length === 0) return;
  const body = JSON.stringify(unsent.splice(0));
  const options = { method: "POST", headers: { "content-type": "application/json" }, body };
  // There is nobody to tell if this fails.
  plainFetch(`${location.origin}/.truss/problems`, { ...options, keepalive: body.length < MOST_KEPT_ALIVE }).catch(
    () => {},
  );
}

const isTruss = (/** @type {string} */ url) => url.startsWith(`${location.origin}/.truss/`);

/**
 * @param {string} method
 * @param {string} address
 * @param {number | string} outcome A status, or why there is none.
 */
function reportRequest(method, address, outcome) {
  if (typeof outcome === "number" && outcome < 400) return;
  const url = URL.canParse(address, document.baseURI) ? new URL(address, document.baseURI).href : address;
  // A browser asks for the icon by itself.
  if (isTruss(url) || url === `${location.origin}/favicon.ico`) return;
  report("request", `${method.toUpperCase()} ${url}: ${outcome}`);
}

/** @param {unknown} value */
function inWords(value) {
  if (value instanceof Error) {
    // Only Chromium's stacks begin with the message.
    const stack = value.stack ?? "";
    return stack.includes(value.message) && stack.startsWith(value.name) ? stack : `${value}\n${stack}`.trim();
  }
  try {
    const plain = Array.isArray(value) || value?.constructor === Object;
    return plain ? JSON.stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/**
 * As the console shows them, with each `%s` and the like filled in.
 * @param {unknown[]} values
 */
function consoleLine([first, ...rest]) {
  const fill = (/** @type {string} */ mark) => {
    if (rest.length === 0) return mark;
    const value = rest.shift();
    return mark === "%c" ? "" : inWords(value);
  };
  const start = typeof first === "string" ? first.replace(/%[sdifoOc]/g, fill) : inWords(first);
  return [start, ...rest.map(inWords)].join(" ");
}

function watchErrors() {
  console.error = new Proxy(console.error, {
    apply(write, self, values) {
      report("error", consoleLine(values));
      return Reflect.apply(write, self, values);
    },
  });
  addEventListener("error", ({ error, message, filename, lineno }) => {
    const place = filename && !error?.stack?.includes(filename) ? `\n    at ${filename}:${lineno}` : "";
    report("error", `${error instanceof Error ? `Uncaught ${inWords(error)}` : message}${place}`);
  });
  addEventListener("unhandledrejection", ({ reason }) => report("error", `Uncaught (in promise) ${inWords(reason)}`));
  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective, disposition }) => {
    if (disposition !== "enforce" || isTruss(blockedURI)) return;
    report("error", `A content security policy (${effectiveDirective}) blocked ${blockedURI}`);
  });
}

function watchScriptRequests() {
  const sending = fetch;
  window.fetch = async (input, options) => {
    const request = input instanceof Request ? input : { method: "GET", url: String(input), signal: undefined };
    const method = options?.method ?? request.method;
    try {
      const response = await sending(input, options);
      reportRequest(method, request.url, response.status);
      return response;
    } catch (error) {
      if (!(options?.signal ?? request.signal)?.aborted) reportRequest(method, request.url, "no answer");
      throw error;
    }
  };

  /** @type {WeakMap<XMLHttpRequest, [method: string, url: string]>} */
  const opened = new WeakMap();
  /** @this {XMLHttpRequest} */
  function ended() {
    const [method = "", url = ""] = opened.get(this) ?? [];
    reportRequest(method, url, this.status || "no answer");
  }
  XMLHttpRequest.prototype.open = new Proxy(XMLHttpRequest.prototype.open, {
    apply(open, request, values) {
      opened.set(request, [String(values[0]), String(values[1])]);
      for (const name of ["load", "error", "timeout"]) request.addEventListener(name, ended);
      return Reflect.apply(open, request, values);
    },
  });
}

/** The page itself, and its scripts, styles, fonts and images. */
function watchLoads() {
  /** Safari gives no status. */
  const statusOf = (/** @type {PerformanceEntry | undefined} */ entry) =>
    (entry instanceof PerformanceResourceTiming && entry.responseStatus) || 0;
  /** @type {Set<string>} */
  const failed = new Set();
  const take = (/** @type {PerformanceEntryList} */ entries) => {
    for (const entry of entries) {
      if (/^(fetch|xmlhttprequest)$/.test(Reflect.get(entry, "initiatorType")) || statusOf(entry) < 400) continue;
      failed.add(entry.name);
      reportRequest("GET", entry.name, statusOf(entry));
    }
  };
  const observer = new PerformanceObserver((list) => take(list.getEntries()));
  observer.observe({ type: "resource", buffered: true });
  const status = statusOf(performance.getEntriesByType("navigation")[0]);
  if (status >= 400) report("request", `The page ${location.href}: ${status}`);

  const onFailure = (/** @type {Event} */ { target }) => {
    if (!(target instanceof HTMLElement)) return;
    const url = ["currentSrc", "src", "href"].map((name) => Reflect.get(target, name)).find(Boolean);
    // Its status, if it has one, is observed a moment later.
    setTimeout(() => {
      take(observer.takeRecords());
      if (url && !failed.has(url)) reportRequest("GET", url, "could not be loaded");
    }, GATHER_MS);
  };
  addEventListener("error", onFailure, { capture: true });
}

function watchProblems() {
  watchErrors();
  watchScriptRequests();
  watchLoads();
  addEventListener("pagehide", sendProblems);
}
