// Runs in a service worker before the app's script, which then never hears of a request for /.truss/, a sign-in
// link above all. Whatever it needs it takes now, since the app may change any prototype later.
(() => {
  const scope = /** @type {any} */ (self);
  /** @param {any} method */
  const unbound = (method) => Function.prototype.call.bind(method);
  const requestOf = unbound(Object.getOwnPropertyDescriptor(scope.FetchEvent.prototype, "request")?.get);
  const urlOf = unbound(Object.getOwnPropertyDescriptor(Request.prototype, "url")?.get);
  const startsWith = unbound(String.prototype.startsWith);
  const stop = unbound(Event.prototype.stopImmediatePropagation);
  const ours = `${location.origin}/.truss/`;

  // Its routes would answer from the app's cache with no event.
  delete scope.InstallEvent?.prototype.addRoutes;
  self.addEventListener("fetch", (event) => startsWith(urlOf(requestOf(event)), ours) && stop(event), true);
})();
