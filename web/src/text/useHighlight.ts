import { useEffect, useState } from "react";
import type { Job, Span } from "./highlight.worker";

const waiting = new Map<number, (spans: Span[]) => void>();
let worker: Worker | undefined;
let jobs = 0;

function highlight(code: string, language: string): Promise<Span[]> {
  worker ??= new Worker(new URL("./highlight.worker.ts", import.meta.url), { type: "module" });
  worker.onmessage ??= ({ data }: MessageEvent<{ id: number; spans: Span[] }>) => {
    waiting.get(data.id)?.(data.spans);
    waiting.delete(data.id);
  };
  const job: Job = { id: ++jobs, code, language };
  worker.postMessage(job);
  return new Promise((resolve) => waiting.set(job.id, resolve));
}

/** The code in coloured spans, worked out off the main thread. Code that has just been added is plain meanwhile. */
export function useHighlight(code: string, language: string): Span[] {
  const [done, setDone] = useState({ code: "", language, spans: [] as Span[] });
  const [busy, setBusy] = useState(false);
  useEffect(() => {
    if (busy || !language || (done.code === code && done.language === language)) return;
    setBusy(true);
    void highlight(code, language).then((spans) => {
      setDone({ code, language, spans });
      setBusy(false);
    });
  }, [busy, code, language, done]);
  const usable = done.spans.length > 0 && code.startsWith(done.code);
  return usable ? [...done.spans, [code.slice(done.code.length), ""]] : [[code, ""]];
}
