import type { IDockviewHeaderActionsProps, IDockviewPanel } from "dockview-react";
import { ChevronDown } from "lucide-react";
import { useEffect, useState } from "react";
import { contentOf } from "@/shell/dock";
import { IconButton } from "@/ui/Button";
import { Menu, MenuItem } from "@/ui/Menu";
import { TabFace } from "./DockTab";

export function TabItems({ panels }: { panels: IDockviewPanel[] }) {
  return panels.map((panel) => (
    <MenuItem key={panel.id} onSelect={() => panel.api.setActive()}>
      <TabFace id={panel.id} name={contentOf(panel).name} title={panel.title} />
    </MenuItem>
  ));
}

/** Lists a window's tabs, while its strip cannot show them all. */
export function TabMenu({ group, panels }: IDockviewHeaderActionsProps) {
  const [crowded, setCrowded] = useState(false);
  useEffect(() => {
    const strip = group.element.querySelector(".dv-tabs-container");
    if (!strip) return;
    const observer = new ResizeObserver(() => setCrowded(strip.scrollWidth > strip.clientWidth));
    for (const element of [strip, ...strip.children]) observer.observe(element);
    return () => observer.disconnect();
  }, [group, panels.length]);
  if (!crowded) return null;
  return (
    <Menu
      align="end"
      trigger={<IconButton className="window-button" icon={ChevronDown} label="All tabs of this window" />}
    >
      <TabItems panels={panels} />
    </Menu>
  );
}
