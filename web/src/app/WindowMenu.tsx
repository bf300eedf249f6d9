import type { IDockviewHeaderActionsProps } from "dockview-react";
import { MessageSquarePlus, Plus } from "lucide-react";
import { newChat } from "@/sessions/actions";
import { CommandItems } from "@/shell/CommandItems";
import { allowed } from "@/shell/commands";
import { IconButton } from "@/ui/Button";
import { Menu, MenuSeparator } from "@/ui/Menu";
import { panelCommands, windowCommands } from "./dockCommands";

function Items({ containerApi }: Pick<IDockviewHeaderActionsProps, "containerApi">) {
  const run = () => newChat({ placement: "here" });
  const chat = { title: "New chat…", group: "Open", icon: MessageSquarePlus, operator: true, run };
  return (
    <>
      <CommandItems commands={allowed([chat, ...panelCommands("here")])} />
      <MenuSeparator />
      <CommandItems commands={windowCommands(containerApi)} />
    </>
  );
}

/** The + after a window's tabs. Opening it makes that window the active one, which its items then act on. */
export function WindowMenu({ group, containerApi }: IDockviewHeaderActionsProps) {
  return (
    <Menu
      onOpenChange={(open) => open && group.api.setActive()}
      trigger={<IconButton className="window-button" icon={Plus} label="Add to this window" />}
    >
      <Items containerApi={containerApi} />
    </Menu>
  );
}
