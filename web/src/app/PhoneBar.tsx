import { SessionState } from "@proto/session_pb";
import { ChevronDown, Menu as MenuIcon, Plus, X } from "lucide-react";
import { Dialog as Radix } from "radix-ui";
import { useEffect } from "react";
import { useIsOperator } from "@/api/device";
import { newChat } from "@/sessions/actions";
import { openNextInNeed } from "@/sessions/commands";
import { closePanels } from "@/shell/closing";
import { useDock } from "@/shell/dock";
import { Sidebar } from "@/sidebar/Sidebar";
import { Button, IconButton } from "@/ui/Button";
import { useShown } from "@/ui/Dialog";
import { Menu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { TabFace } from "./DockTab";
import { useSessionCount } from "./StatusBar";
import { TabItems } from "./TabMenu";

/** It gives way to a dialog, such as the palette, or it would hide what that did. */
function Drawer() {
  useEffect(() => useShown.subscribe(({ dialog }) => dialog && useDock.setState({ drawer: false })), []);
  return (
    <Radix.Root open={useDock((dock) => dock.drawer)} onOpenChange={(drawer) => useDock.setState({ drawer })}>
      <Radix.Trigger asChild>
        <IconButton icon={MenuIcon} label="Chats and panels" />
      </Radix.Trigger>
      <Radix.Portal>
        <Radix.Overlay className="drawer-scrim">
          <Radix.Content className="drawer" aria-describedby={undefined}>
            <Radix.Title className="visually-hidden">Chats and panels</Radix.Title>
            <Sidebar />
          </Radix.Content>
        </Radix.Overlay>
      </Radix.Portal>
    </Radix.Root>
  );
}

function OpenTabs() {
  const { api, active } = useDock();
  const panel = active && api?.getPanel(active.id);
  if (!api || !panel) return <b>Truss</b>;
  return (
    <Menu
      trigger={
        <Button variant="quiet" className="phone-title" title="Open tabs">
          <TabFace id={panel.id} name={active.name} title={panel.title} />
          <ChevronDown />
        </Button>
      }
    >
      <TabItems panels={api.panels} />
      <MenuSeparator />
      <MenuItem icon={X} onSelect={() => closePanels([panel])}>
        Close this tab
      </MenuItem>
    </Menu>
  );
}

/** Stands for the sidebar and the tab bars at phone width. */
export function PhoneBar() {
  const waiting = useSessionCount(SessionState.WAITING);
  return (
    <header className="row phone-bar">
      <Drawer />
      <OpenTabs />
      <span className="row end">
        {waiting > 0 && (
          <Button variant="chip" className="orange" onClick={openNextInNeed}>
            {waiting} waiting
          </Button>
        )}
        {useIsOperator() && <IconButton icon={Plus} label="New chat" onClick={() => newChat()} />}
      </span>
    </header>
  );
}
