// Runs in a preview's pages before any script of the app's, so that `document.cookie` works as it would at
// its own address. It guards nothing: a page that goes round it finds no more than it had.

const nativeCookie = /** @type {Required<PropertyDescriptor>} */ (
  Object.getOwnPropertyDescriptor(Document.prototype, "cookie")
);
// An app's own hooks on these may read `document.cookie`.
const NativeRequest = XMLHttpRequest;
const { open: openRequest, send: sendRequest } = XMLHttpRequest.prototype;
// For how long an answer is believed, since a cookie can expire with no sign.
const FRESH_MS = 5000;

/**
 * @param {() => string} get
 * @param {(text: string) => void} set
 */
function replaceCookie(get, set) {
  Object.defineProperty(Document.prototype, "cookie", { configurable: true, enumerable: true, get, set });
}

/** The site has its cookies to itself, and they need only the attributes with which they are kept here. */
function mendCookies() {
  const replaced = truss.partitioned ? /^\s*(domain|samesite|secure|partitioned)\s*(=|$)/i : /^\s*domain\s*=/i;
  const added = truss.partitioned ? ["SameSite=None", "Secure", "Partitioned"] : [];
  replaceCookie(
    () => nativeCookie.get.call(document),
    (text) => {
      const [pair, ...attributes] = String(text).split(";");
      nativeCookie.set.call(document, [pair, ...attributes.filter((each) => !replaced.test(each)), ...added].join(";"));
    },
  );
}

/** Neighbours share the site's cookies, so the gate hides the app's from every script, and is asked for them. */
function askForCookies() {
  const address = `${location.origin}/.truss/cookies?path=${encodeURIComponent(location.pathname)}`;
  let known = { stamp: "", time: 0, text: "" };

  /** @param {string} [body] */
  function ask(body) {
    const request = new NativeRequest();
    openRequest.call(request, body === undefined ? "GET" : "POST", address, false);
    try {
      sendRequest.call(request, body);
      return request.status === 200 ? request.responseText : undefined;
    } catch {
      // A page that is being left may not wait.
      if (body !== undefined) navigator.sendBeacon(address, body);
      return undefined;
    }
  }

  replaceCookie(
    () => {
      const pairs = String(nativeCookie.get.call(document)).split("; ");
      const stamp = pairs.filter((pair) => pair.startsWith(`${truss.stamp}=`)).join();
      if (stamp && (stamp !== known.stamp || performance.now() - known.time > FRESH_MS)) {
        known = { stamp, time: performance.now(), text: ask() ?? known.text };
      }
      return stamp && known.text;
    },
    (text) => void ask(String(text)),
  );
}

if (truss.stamp) askForCookies();
else mendCookies();
// It would go round both. Libraries look for it, and fall back on `document.cookie`.
if (truss.stamp || truss.partitioned) Reflect.deleteProperty(window, "cookieStore");
