import { type ReactNode, useMemo } from "react";
import { onDemand } from "@/shell/onDemand";
import { type Files, LinkedFiles } from "@/text/Link";
import type { Origin } from "./locating";
import { openFile } from "./open";

const ProjectImage = onDemand(() => import("./ProjectImage"));

/** Lets the texts inside it open and draw the files that they name, starting from a folder. */
export function FilesOf({ hostId, folder, root, off, children }: Origin & { off?: boolean; children: ReactNode }) {
  const files = useMemo((): Files => {
    const origin = { hostId, folder, root };
    return { open: (spot) => openFile(origin, spot), Image: (props) => <ProjectImage origin={origin} {...props} /> };
  }, [hostId, folder, root]);
  return <LinkedFiles value={off ? undefined : files}>{children}</LinkedFiles>;
}
