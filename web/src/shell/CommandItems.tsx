import { isValidElement } from "react";
import { shortcutLabel } from "@/lib/keys";
import { MenuItem } from "@/ui/Menu";
import { type Command, runCommand } from "./commands";

export function CommandIcon({ icon: Icon }: Pick<Command, "icon">) {
  if (!Icon) return <span className="lucide" />;
  return isValidElement(Icon) ? Icon : <Icon />;
}

/** Commands as the items of a `Menu`. */
export function CommandItems({ commands }: { commands: Command[] }) {
  return commands.map((command) => (
    <MenuItem key={command.title} danger={command.danger} onSelect={() => runCommand(command)}>
      <CommandIcon icon={command.icon} />
      {command.title}
      {command.shortcut && <kbd className="end">{shortcutLabel(command.shortcut)}</kbd>}
    </MenuItem>
  ));
}
