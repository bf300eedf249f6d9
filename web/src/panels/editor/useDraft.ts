import { useEffect, useRef, useState } from "react";
import { readStored, writeStored } from "@/lib/stored";
import type { FileAddress } from "./disk";

const KEEP_AFTER_MS = 300;

/** Changes not yet saved, and the digest of the content that they were made to. */
export interface Draft {
  text: string;
  baseDigest: string;
}

/** A file's draft. This browser keeps it until it is saved or discarded, so neither a reload nor a closed tab loses it. */
export function useDraft({ hostId, root, path }: FileAddress): [Draft | undefined, (draft?: Draft) => void] {
  const name = `edit:${hostId}:${root}/${path}`;
  const [draft, setDraft] = useState(() => readStored<Draft | undefined>(name, undefined));
  const unkept = useRef<() => void>(undefined);
  useEffect(() => {
    const keep = () => unkept.current?.();
    addEventListener("pagehide", keep);
    return () => {
      removeEventListener("pagehide", keep);
      keep();
    };
  }, []);

  function change(next?: Draft) {
    setDraft(next);
    if (!unkept.current) setTimeout(() => unkept.current?.(), KEEP_AFTER_MS);
    unkept.current = () => {
      unkept.current = undefined;
      writeStored(name, next);
    };
  }
  return [draft, change];
}
