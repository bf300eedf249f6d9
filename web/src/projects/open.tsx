/** Ways into the project panels from anywhere. */

import { pathIn } from "@/lib/paths";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import type { FileSpot } from "@/text/links";
import { showDialog } from "@/ui/Dialog";
import { reportFailure, toast } from "@/ui/Toasts";
import type { ChatPlace, Checkout } from "./checkout";
import type { Origin } from "./locating";
import type { OneFile } from "./RestoreDialog";

const RestoreDialog = onDemand(() => import("./RestoreDialog"));
const WhichFile = onDemand(() => import("./WhichFile"));

/** As a line to open at: the end of the file, ready for typing. */
export const LAST_LINE = Number.POSITIVE_INFINITY;

/** `path` is from the checkout's root. */
export function openEditor(checkout: Checkout, path: string, line?: number): void {
  show(checkout, { path, line });
}

/** The path of a folder ends with `/`, and that is shown among the files. */
function show({ hostId: host, root }: Checkout, { path, line, column, heading }: FileSpot): void {
  if (path.endsWith("/")) openPanel("files", { host, root, reveal: path.slice(0, -1) });
  else openPanel("editor", { host, root, path, line: line?.toString(), column: column?.toString(), heading });
}

/** Finds the file that a text means, and asks if that could be more than one. */
export function openFile(origin: Origin, spot: FileSpot): void {
  async function find() {
    const { locate, topOf } = await import("./locating");
    const checkout = await topOf(origin);
    const paths = await locate(checkout, origin.folder, spot.path);
    const pick = (path: string) => show(checkout, { ...spot, path });
    if (paths.length > 1) return showDialog(<WhichFile name={spot.path} paths={paths} onPick={pick} />);
    if (paths[0]) return pick(paths[0]);
    const outside = pathIn(checkout.root, origin.folder, spot.path) === undefined;
    toast(
      outside
        ? `${spot.path} is outside the project, so Truss does not open it.`
        : `The project has no file ${spot.path}.`,
    );
  }
  reportFailure(find());
}

/**
 * Shows what taking back a checkpoint would change, and asks. `undo`: that checkpoint is itself a restore. `file`: the
 * paths of the one file to take back, and whether in that checkpoint alone.
 */
export function confirmRestore(chat: ChatPlace, checkpointId: string, undo = false, file?: OneFile): void {
  showDialog(<RestoreDialog chat={chat} checkpointId={checkpointId} undo={undo} file={file} />);
}
