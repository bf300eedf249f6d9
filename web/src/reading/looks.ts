/** What the reader had seen when they last sent a worktree back, and what they see now. */

import type { Look } from "@proto/reading_pb";
import type { Work } from "@proto/work_pb";
import { useEffect, useState } from "react";
import { millis } from "@/lib/format";
import { usePage } from "@/lib/page";
import { usePanel } from "@/shell/panel";
import { readings } from "./api";

export const keyOf = (look?: Look) => (look ? `${look.base}..${look.content}` : "");

/** `since` is absent for the whole diff. Each send-back makes what is new the choice again. */
export function useSince({ reading }: Work) {
  const sendBack = `${keyOf(reading?.look)} ${millis(reading?.lookTime)}`;
  const [wholeAfter, setWholeAfter] = useState<string>();
  return {
    since: wholeAfter === sendBack ? undefined : reading?.look,
    showWhole: (whole: boolean) => setWholeAfter(whole ? sendBack : undefined),
  };
}

/** Tells the hub of a diff that is on screen. If that fails, more is shown after the next send-back. */
export function useNotedLook(worktreeId: string, look: Look | undefined): void {
  const onPage = usePanel().visible;
  const visible = usePage((page) => page.visible) && onPage;
  useEffect(() => {
    if (look && visible) readings.noteLook({ worktreeId, look }).catch(() => {});
  }, [worktreeId, keyOf(look), visible]);
}
