/** Ways into the project panels from anywhere. */

import { pathIn } from "@/lib/paths";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";
import { reportFailure } from "@/ui/Toasts";
import { type ChatPlace, type Checkout, checkoutOf, type Whereabouts } from "./checkout";
import type { OneFile } from "./RestoreDialog";

const RestoreDialog = onDemand(() => import("./RestoreDialog"));

/** As a line to open at: the end of the file, ready for typing. */
export const LAST_LINE = Number.POSITIVE_INFINITY;

/** `path` is from the checkout's root. */
export function openEditor({ hostId, root }: Checkout, path: string, line?: number): void {
  openPanel("editor", { host: hostId, root, path, line: line?.toString() });
}

/** `path` is absolute, or from the folder. */
export function openFile(where: Whereabouts, path: string, line?: number): void {
  reportFailure(
    checkoutOf(where).then((checkout) => {
      const inside = pathIn(checkout.root, where.folder, path);
      if (inside === undefined) throw new Error(`${path} is outside the project, so Truss does not open it.`);
      openEditor(checkout, inside, line);
    }),
  );
}

/**
 * Shows what taking back a checkpoint would change, and asks. `undo`: that checkpoint is itself a restore. `file`: the
 * paths of the one file to take back, and whether in that checkpoint alone.
 */
export function confirmRestore(chat: ChatPlace, checkpointId: string, undo = false, file?: OneFile): void {
  showDialog(<RestoreDialog chat={chat} checkpointId={checkpointId} undo={undo} file={file} />);
}
