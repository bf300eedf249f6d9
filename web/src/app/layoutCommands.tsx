/** The palette's entries for named layouts, which the hub stores. */

import type { Layout } from "@proto/layout_pb";
import type { DockviewApi } from "dockview-react";
import { LayoutDashboard, RotateCcw, Save, Trash2 } from "lucide-react";
import { hub } from "@/api/hub";
import { layouts, rowsOf } from "@/data/tables";
import { unlessGuarded } from "@/shell/closing";
import type { Command } from "@/shell/commands";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";
import { arrange, arrangeByDefault, arrangementOf } from "./arrangement";

function saveLayout(api: DockviewApi): void {
  showDialog(
    <NameDialog
      title="Save this layout"
      description="Every device can open it from the palette. It replaces any layout of the same name."
      onSave={(name) => hub.layouts.saveLayout({ name, arrangement: arrangementOf(api) })}
    />,
  );
}

function deleteLayout({ id: layoutId, name }: Layout): void {
  const remove = () => hub.layouts.deleteLayout({ layoutId });
  showDialog(<FormDialog title={`Delete the layout “${name}”?`} action="Delete" danger onSubmit={remove} />);
}

export function layoutCommands(api: DockviewApi): Command[] {
  const replacing = (work: () => void) => () => unlessGuarded(api.panels, work);
  const saved = rowsOf(layouts);
  return [
    { title: "Save this layout…", icon: Save, operator: true, run: () => saveLayout(api) },
    ...saved.map(({ name, arrangement }) => ({
      title: `Open the layout “${name}”`,
      icon: LayoutDashboard,
      run: replacing(() => arrange(api, arrangement)),
    })),
    { title: "Reset the layout", icon: RotateCcw, run: replacing(() => arrangeByDefault(api)) },
    ...saved.map((layout) => ({
      title: `Delete the layout “${layout.name}”…`,
      icon: Trash2,
      operator: true,
      run: () => deleteLayout(layout),
    })),
  ].map((command) => ({ ...command, group: "Layouts" }));
}
