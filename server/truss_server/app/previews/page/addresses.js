// An app's scripts may name the dev server's own port, as hot reloading does. From the browser only this origin leads there.

const LOOPBACK = /^(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])$/;

/**
 * @template T
 * @param {T} address
 */
function throughPreview(address) {
  if (!URL.canParse(String(address))) return address;
  const { protocol, hostname, port, pathname, search, hash } = new URL(String(address));
  if (port !== String(truss.port) || !(LOOPBACK.test(hostname) || hostname === location.hostname)) return address;
  const origin = protocol.startsWith("ws") ? location.origin.replace("http", "ws") : location.origin;
  return origin + pathname + search + hash;
}

function mendAddresses() {
  const [sending, opening] = [fetch, XMLHttpRequest.prototype.open];
  window.fetch = (input, options) => sending(throughPreview(input), options);
  XMLHttpRequest.prototype.open = new Proxy(opening, {
    apply: (open, request, [method, url, ...rest]) =>
      Reflect.apply(open, request, [method, throughPreview(url), ...rest]),
  });
  for (const name of ["WebSocket", "EventSource", "Request"]) {
    /** @type {ProxyHandler<any>} */
    const mending = {
      construct: (kind, [url, ...rest], made) => Reflect.construct(kind, [throughPreview(url), ...rest], made),
    };
    Reflect.set(window, name, new Proxy(Reflect.get(window, name), mending));
  }
  // As when a script goes on after a login. An older browser does not tell of it.
  Reflect.get(window, "navigation")?.addEventListener("navigate", mendNavigation);
}

/** @param {any} event A NavigateEvent. */
function mendNavigation(event) {
  const mended = throughPreview(event.destination.url);
  if (mended === event.destination.url || !event.cancelable || event.formData) return;
  event.preventDefault();
  location[event.navigationType === "replace" ? "replace" : "assign"](mended);
}
