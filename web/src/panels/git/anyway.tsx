import { messageOf, reasonOf } from "@/api/errors";
import { changingFiles } from "@/projects/useLive";
import { FormDialog, showDialog } from "@/ui/Dialog";

/** Does `work`. If the host holds it back for this `reason`, says why and offers to do it anyway. */
export async function orAsk(reason: string, verb: string, work: (anyway: boolean) => Promise<unknown>): Promise<void> {
  try {
    await changingFiles(work(false));
  } catch (error) {
    if (reasonOf(error) !== reason) throw error;
    showDialog(
      <FormDialog
        title={`${verb} anyway?`}
        description={messageOf(error)}
        action={`${verb} anyway`}
        danger
        onSubmit={() => changingFiles(work(true))}
      />,
    );
  }
}
