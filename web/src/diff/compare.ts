/** Unified hunks from one text to another, worked out off the main thread. Texts too unlike are replaced whole. */
export function compare(before: string, after: string): Promise<string> {
  const worker = new Worker(new URL("./compare.worker.ts", import.meta.url), { type: "module" });
  return new Promise<string>((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => reject(new Error("The two versions could not be compared. Reload the page."));
    worker.postMessage([before, after]);
  }).finally(() => worker.terminate());
}
