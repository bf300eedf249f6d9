import { useRef, useState } from "react";
import { reportFailure } from "@/ui/Toasts";
import { type Request, useRequest } from "./useRequest";

type Page = { nextPageToken: string };

/** A list that is read as the reader goes down it. `more` is absent at its end. */
export function usePages<P extends Page>(
  key: string | null,
  list: (pageToken: string, signal?: AbortSignal) => Promise<P>,
): Omit<Request<P>, "value"> & { pages: P[]; more?: () => void } {
  const { value: first, ...state } = useRequest(key, (signal) => list("", signal));
  const [later, setLater] = useState<{ after?: P; pages: P[] }>({ pages: [] });
  const reading = useRef<P>(undefined);
  const pages = first ? [first, ...(later.after === first ? later.pages : [])] : [];
  const last = pages.at(-1);

  async function readNext(after: P) {
    if (reading.current === after) return;
    reading.current = after;
    try {
      const page = await list(after.nextPageToken);
      if (reading.current === after) setLater({ after: first, pages: [...pages.slice(1), page] });
    } catch (error) {
      reading.current = undefined;
      throw error;
    }
  }
  return { ...state, pages, more: last?.nextPageToken ? () => reportFailure(readNext(last)) : undefined };
}
