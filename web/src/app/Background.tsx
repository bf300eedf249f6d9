import { SessionState } from "@proto/session_pb";
import { useEffect } from "react";
import { layouts, projects, useTable } from "@/data/tables";
import { useAlerts, useUnread } from "@/inbox/state";
import { PALETTE, PALETTE_ANYWHERE, SHORTCUTS } from "@/palette/commands";
import { chatCommands } from "@/sessions/commands";
import { addCommands, type Command } from "@/shell/commands";
import { useDock } from "@/shell/dock";
import { useTabs } from "@/shell/panel";
import { panelKind } from "@/shell/registry";
import { Slot } from "@/shell/slots";
import { movingCommands, panelCommands, windowCommands } from "./dockCommands";
import { layoutCommands } from "./layoutCommands";
import { useSessionCount } from "./StatusBar";

function workspaceCommands(): Command[] {
  const { api } = useDock.getState();
  const ofDock = api ? [...windowCommands(api), ...movingCommands(api), ...layoutCommands(api)] : [];
  return [...chatCommands(), ...panelCommands(), ...ofDock, PALETTE, PALETTE_ANYWHERE, SHORTCUTS];
}

function usePageTitle(): void {
  const unread = useUnread().count * Number(useAlerts().badge);
  const waiting = Math.max(useSessionCount(SessionState.WAITING), unread);
  const active = useDock((dock) => dock.active);
  const title = useTabs((tabs) => tabs[active?.id ?? ""]?.title) ?? panelKind(active?.name ?? "")?.title;
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${title ? `${title} · ` : ""}Truss`;
  }, [waiting, title]);
}

function useLeaveGuard(): void {
  const dirty = useTabs((tabs) => Object.values(tabs).some((tab) => tab?.dirty));
  useEffect(() => {
    if (!dirty) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [dirty]);
}

/** What the workspace does without drawing anything. */
export function Background() {
  // The commands read these tables whenever they are asked for.
  useTable(layouts);
  useTable(projects);
  useEffect(() => addCommands(workspaceCommands), []);
  usePageTitle();
  useLeaveGuard();
  return <Slot name="background" />;
}
