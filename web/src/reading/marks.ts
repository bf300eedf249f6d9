/** The files of a worktree's diff that have been read, on any device. */

import type { Work } from "@proto/work_pb";
import { useEffect } from "react";
import { useRequest } from "@/data/useRequest";
import type { Marks } from "@/diff/patches";
import { reportFailure } from "@/ui/Toasts";
import { readings } from "./api";

export function useMarks({ id: worktreeId, reading }: Work): Marks {
  const count = reading?.markCount ?? 0;
  const { value, reload } = useRequest(count ? worktreeId : null, (signal) =>
    readings.getReadMarks({ worktreeId }, { signal }),
  );
  useEffect(reload, [count]);
  return {
    isRead: ({ change, version }) => !!version && value?.versions[change.path] === version,
    mark({ change, version = "" }, read) {
      reportFailure(readings.markFiles({ worktreeId, versions: { [change.path]: read ? version : "" } }));
    },
  };
}
