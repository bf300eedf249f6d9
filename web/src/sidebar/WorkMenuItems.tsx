import { useRow, works } from "@/data/tables";
import { useOpinionCommands } from "@/opinions/asking";
import { CommandItems } from "@/shell/CommandItems";
import { useStackCommands } from "@/stacks/commands";
import { useTrainCommand } from "@/trains/open";
import { MenuSeparator } from "@/ui/Menu";

/** The end of the menu of a chat in a worktree. */
export default function WorkMenuItems({ worktreeId }: { worktreeId: string }) {
  const work = useRow(works, worktreeId);
  const commands = [useOpinionCommands(work), useTrainCommand(work) ?? [], useStackCommands(work)].flat();
  if (commands.length === 0) return null;
  return (
    <>
      <MenuSeparator />
      <CommandItems commands={commands} />
    </>
  );
}
