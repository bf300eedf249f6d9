import type { Work } from "@proto/work_pb";
import { pulls } from "@/pulls/api";
import { FormDialog } from "@/ui/Dialog";
import { ErrorText } from "@/ui/Status";
import { Caveats } from "./Caveats";
import { CheckedFiles } from "./CheckedFiles";
import { Awaited, useIsOutdated, usePlannedPush } from "./pushing";
import { failedItsChecks, shortCommit } from "./words";

/** Pushes the commit that was on screen when it opened, and opens no pull request. */
export default function PushDialog({ shown }: { shown: Work }) {
  const { id: worktreeId, verification, remote } = shown;
  const commit = verification?.commit;
  const planned = usePlannedPush(worktreeId);
  const outdated = useIsOutdated(shown);
  return (
    <FormDialog
      title={`Push ${shortCommit(commit)} to ${planned.value?.head || remote}?`}
      description={shown.title}
      action="Push"
      wide
      disabled={outdated || planned.loading}
      onSubmit={(form) => pulls.pushWork({ worktreeId, commit, despiteChecks: form.has("despite") })}
    >
      <Awaited what="Finding where it goes…" request={planned} />
      <CheckedFiles work={shown} label="What will be pushed" />
      <Caveats work={shown} readOnly />
      {failedItsChecks(shown) && (
        <label className="row orange">
          <input type="checkbox" name="despite" required />
          Its checks failed. Push it anyway.
        </label>
      )}
      <ErrorText>{outdated ? "It has changed since this opened. Review it again." : ""}</ErrorText>
    </FormDialog>
  );
}
