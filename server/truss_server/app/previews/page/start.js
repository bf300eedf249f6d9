// The hub joins this folder's files, in order of name, into the script that comes first in every page of a preview.
// They share one scope, in which the app sees none of their names. Truss's side is web/src/previews/messages.ts.

/** @param {object} news */
const tellPane = (news) => parent.postMessage(news, truss.parent);

/** @param {boolean} replaced */
const tellPlace = (replaced) =>
  tellPane({ truss: "place", path: location.pathname + location.search + location.hash, replaced });

function followPlace() {
  for (const name of /** @type {const} */ (["pushState", "replaceState"])) {
    History.prototype[name] = new Proxy(History.prototype[name], {
      apply(change, self, values) {
        Reflect.apply(change, self, values);
        tellPlace(name === "replaceState");
      },
    });
  }
  addEventListener("popstate", () => tellPlace(false));
}

/** @param {MessageEvent} event */
function hearPane(event) {
  if (event.source !== parent || event.origin !== truss.parent) return;
  event.stopImmediatePropagation();
  const order = event.data;
  if (order.truss === "reload") return location.reload();
  if (order.mode !== mode) setMode(order.mode);
  if (order.truss === "hello") tellPlace(false);
}

// A framework that takes over the server's HTML expects to find nothing else in it.
document.currentScript?.remove();
mendAddresses();
watchProblems();
// Not in a tab of its own, nor in a frame of the app's.
if (parent !== window && parent === top && !window.frameElement) {
  keepAstroNotes();
  followPlace();
  listenForPointing(tellPane);
  addEventListener("message", hearPane, { capture: true });
  tellPane({ truss: "ready" });
}
