import type { GetGitStatusResponse } from "@proto/git_pb";
import { ArrowDownToLine, ArrowUpFromLine, RefreshCw } from "lucide-react";
import { useState } from "react";
import { messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import type { Checkout } from "@/projects/checkout";
import { changingFiles } from "@/projects/useLive";
import { useCommands } from "@/shell/commands";
import { IconButton } from "@/ui/Button";
import { toast } from "@/ui/Toasts";
import { orAsk } from "./anyway";

interface ExchangeProps {
  checkout: Checkout;
  status: GetGitStatusResponse;
  /** Given nothing when the next try begins. */
  onFailure: (message: string) => void;
}

/** Fetch, pull and push. A worktree only fetches, since it is synced and pushed as a whole. */
export function Exchange({ checkout, status, onFailure }: ExchangeProps) {
  const { branch, head, upstream, isWorktree } = status;
  const [busy, setBusy] = useState("");

  const fetch = () => changingFiles(hub.git.fetchRemote(checkout)).then(() => toast("Fetched."));
  const pull = () =>
    orAsk("WORK_AT_RISK", "Pull", async (despiteTurns) => {
      const taken = await hub.git.pullBranch({ ...checkout, despiteTurns });
      toast(taken.count ? `Pulled ${plural(taken.count, "commit")}.` : `${branch} has all of ${upstream}.`);
    });
  const push = async () => {
    const pushed = await changingFiles(hub.git.pushBranch({ ...checkout, branch, commit: head }));
    toast(`Pushed to ${pushed.upstream}.`);
  };

  const onBranch = Boolean(branch && head) && !isWorktree;
  const offered = [
    { title: "Fetch", icon: RefreshCw, work: fetch },
    ...(onBranch && upstream ? [{ title: `Pull ${upstream}`, icon: ArrowDownToLine, work: pull }] : []),
    ...(onBranch ? [{ title: `Push ${branch}`, icon: ArrowUpFromLine, work: push }] : []),
  ].map(({ title, icon, work }) => ({ title, icon, group: "Git", run: () => run(title, work) }));
  useCommands(offered);

  async function run(title: string, work: () => Promise<void>) {
    if (busy) return;
    setBusy(title);
    onFailure("");
    await work().catch((error) => onFailure(messageOf(error)));
    setBusy("");
  }

  return (
    <span className="row git-exchange">
      {offered.map(({ title, icon, run }) => (
        <IconButton key={title} icon={icon} label={title} busy={busy === title} disabled={!!busy} onClick={run} />
      ))}
    </span>
  );
}
