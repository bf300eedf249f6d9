import { Command } from "cmdk";
import { Check, Cloud, GitBranch, GitBranchPlus } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useMutation } from "@/data/useMutation";
import { useRequest } from "@/data/useRequest";
import { age, millis } from "@/lib/format";
import type { Checkout } from "@/projects/checkout";
import { changingFiles } from "@/projects/useLive";
import { closeDialog, Dialog } from "@/ui/Dialog";
import "@/ui/Menu.css";
import { ErrorText, Loading } from "@/ui/Status";

const LISTED = 100;

export function BranchDialog({ checkout }: { checkout: Checkout }) {
  const [typed, setTyped] = useState("");
  const { busy, error, run } = useMutation();
  const branches = useRequest("branches", async (signal) => {
    const pages = await allPages((page) => hub.git.listBranches({ ...checkout, ...page }, { signal }));
    return pages.flatMap((page) => page.branches);
  });
  const query = typed.trim();
  const exact = branches.value?.filter(({ name }) => name === query) ?? [];
  const alike = branches.value?.filter(
    ({ name }) => name !== query && name.toLowerCase().includes(query.toLowerCase()),
  );
  const switchTo = (name: string, create = false) =>
    busy || run(() => changingFiles(hub.git.switchBranch({ ...checkout, name, create })).then(closeDialog));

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
          {[...exact, ...(alike ?? [])].slice(0, LISTED).map(({ name, current, remote, time }) => (
            <Command.Item key={`${remote}${name}`} className="menu-item" value={name} onSelect={() => switchTo(name)}>
              {remote ? <Cloud /> : <GitBranch />}
              <span className="truncate">{name}</span>
              {current && <Check className="purple" role="img" aria-label="Current" />}
              <span className="end muted small">{age(Date.now() - millis(time))}</span>
            </Command.Item>
          ))}
          {branches.value && query && exact.length === 0 && (
            <Command.Item className="menu-item" value={`new ${query}`} onSelect={() => switchTo(query, true)}>
              <GitBranchPlus />
              <span className="truncate">Create {query}</span>
            </Command.Item>
          )}
        </Command.List>
      </Command>
    </Dialog>
  );
}
