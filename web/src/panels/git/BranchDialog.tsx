import type { Branch } from "@proto/git_pb";
import { Command } from "cmdk";
import { Check, Cloud, GitBranch, GitBranchPlus } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useRequest } from "@/data/useRequest";
import { age, millis } from "@/lib/format";
import type { Checkout } from "@/projects/checkout";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { useMutation } from "@/ui/useMutation";
import "@/ui/Menu.css";
import { ErrorText, Loading } from "@/ui/Status";
import { orAsk } from "./anyway";

const LISTED = 100;

export function BranchDialog({ checkout }: { checkout: Checkout }) {
  const [typed, setTyped] = useState("");
  const { busy, error, run } = useMutation();
  const branches = useRequest("branches", async (signal) => {
    const pages = await allPages((page) => hub.git.listBranches({ ...checkout, ...page }, { signal }));
    return pages.flatMap((page) => page.branches);
  });
  const query = typed.trim();
  // A remote's branch of that name counts, since a new one would only hide it.
  const isNamed = ({ name, remote }: Branch) => name === query || (remote && name.replace(/^[^/]*\//, "") === query);
  const exact = branches.value?.filter(isNamed) ?? [];
  const alike = branches.value?.filter((one) => !isNamed(one) && one.name.toLowerCase().includes(query.toLowerCase()));
  const switchTo = (name: string, create = false) =>
    busy ||
    run(() =>
      orAsk("WORK_AT_RISK", "Switch", (despiteTurns) =>
        hub.git.switchBranch({ ...checkout, name, create, despiteTurns }).then(closeDialog),
      ),
    );
  const row = ({ name, current, remote, time }: Branch) => (
    <Command.Item key={`${remote}${name}`} className="menu-item" value={name} onSelect={() => switchTo(name)}>
      {remote ? <Cloud /> : <GitBranch />}
      <span className="truncate">{name}</span>
      {current && <Check className="purple" role="img" aria-label="Current" />}
      <span className="end muted small">{age(Date.now() - millis(time))}</span>
    </Command.Item>
  );

  return (
    <Dialog
      title="Switch branch"
      description="Uncommitted changes come along. A switch that would lose any is refused."
    >
      <Command className="stack" label="Branch" shouldFilter={false}>
        <Command.Input
          className="control"
          placeholder="Find or create a branch"
          value={typed}
          onValueChange={setTyped}
        />
        <ErrorText>{error || branches.error}</ErrorText>
        {branches.loading && <Loading what="the branches" />}
        <Command.List className="git-branches" label="Branches">
          {exact.map(row)}
          {branches.value && query && !exact.some(({ name }) => name === query) && (
            <Command.Item className="menu-item" value={`new ${query}`} onSelect={() => switchTo(query, true)}>
              <GitBranchPlus />
              <span className="truncate">Create {query}</span>
            </Command.Item>
          )}
          {alike?.slice(0, LISTED).map(row)}
        </Command.List>
      </Command>
    </Dialog>
  );
}
