/** The service worker. It caches nothing, so no page is ever stale: it answers for a hub that does not, and
 * shows notifications. */

interface FetchEvent extends Event {
  request: Request;
  respondWith(response: Promise<Response>): void;
}
interface InstallEvent extends Event {
  addRoutes?(rule: object): Promise<void>;
}

interface LastingEvent extends Event {
  waitUntil(work: Promise<unknown>): void;
}
type PushEvent = LastingEvent & { data: { json(): { title: string; body: string; tag: string; link: string } } };
type ClickEvent = LastingEvent & { notification: Notification };

const worker = self as unknown as {
  registration: ServiceWorkerRegistration;
  clients: {
    matchAll(options: object): Promise<{ postMessage(message: string): void; focus(): Promise<unknown> }[]>;
    openWindow(url: string): Promise<unknown>;
  };
};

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

self.addEventListener("push", (event) => {
  const pushed = event as PushEvent;
  const { title, body, tag, link } = pushed.data.json();
  pushed.waitUntil(worker.registration.showNotification(title, { body, tag, data: link, icon: "/icon-192.png" }));
});

self.addEventListener("notificationclick", (event) => {
  const { notification } = event as ClickEvent;
  notification.close();
  async function show(link: string) {
    const [page] = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
    page?.postMessage(link);
    await (page ? page.focus() : worker.clients.openWindow(link));
  }
  (event as ClickEvent).waitUntil(show(notification.data));
});
