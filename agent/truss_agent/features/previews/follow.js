// Loads a page of a folder's own files again once any file that it is made of has changed.
(() => {
  const REST_MS = 1000;
  const MOST_PATHS = 300;
  const since = Number(document.currentScript?.dataset.since);
  const paths = new Set([location.pathname]);
  // The page may wrap its own, and these requests are none of its business.
  const ask = fetch.bind(window);

  new PerformanceObserver((loaded) => {
    for (const { name } of loaded.getEntries()) {
      const { origin, pathname } = new URL(name);
      if (origin === location.origin && !pathname.startsWith("/.") && paths.size < MOST_PATHS) paths.add(pathname);
    }
  }).observe({ type: "resource", buffered: true });

  async function look() {
    const body = JSON.stringify({ since, paths: [...paths] });
    const changed = await ask(`${location.origin}/.files/changed`, { method: "POST", body })
      .then((response) => response.json())
      .catch(() => false);
    if (changed === true) location.reload();
    else rest();
  }
  // A page that is out of sight gets no frames, and so asks nothing.
  const rest = () => setTimeout(() => requestAnimationFrame(look), REST_MS);
  rest();
})();
