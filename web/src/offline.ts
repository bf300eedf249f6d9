/** The service worker. It caches nothing, so no page is ever stale: it only answers for a hub that does not. */

interface FetchEvent extends Event {
  request: Request;
  respondWith(response: Promise<Response>): void;
}
interface InstallEvent extends Event {
  addRoutes?(rule: object): Promise<void>;
}

const AWAY = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Truss</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="dark light">
<meta http-equiv="refresh" content="2">
<body style="display:grid;place-content:center;height:90vh;font:15px/1.5 system-ui;text-align:center">
<h1 style="font-size:18px">The hub is not answering</h1>
<p>Start it with <code>trussctl up</code>. This page opens as soon as it is back.</p>`;

self.addEventListener("install", (event: InstallEvent) => {
  // Where the browser can, calls and streams do not pass through here at all.
  void event.addRoutes?.({ condition: { requestMethod: "POST" }, source: "network" });
});

self.addEventListener("fetch", (event) => {
  const fetching = event as FetchEvent;
  if (fetching.request.mode !== "navigate") return;
  const away = () => new Response(AWAY, { headers: { "content-type": "text/html" } });
  fetching.respondWith(fetch(fetching.request).catch(away));
});
