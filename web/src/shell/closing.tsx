import type { IDockviewPanel } from "dockview-react";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { useTabs } from "./panel";

/** Does `work`, which closes these panels, at once; or once the person agrees, if that would lose something. */
export function unlessGuarded(panels: readonly IDockviewPanel[], work: () => void): void {
  const losses = panels.flatMap((panel) => useTabs.getState()[panel.id]?.closeGuard || []);
  if (losses.length === 0) work();
  else {
    const title = panels.length === 1 ? `Close ${panels[0]?.title}?` : "Close these tabs?";
    showDialog(
      <FormDialog
        title={title}
        description={losses.join(" ")}
        action="Close anyway"
        danger
        onSubmit={async () => work()}
      />,
    );
  }
}

export function closePanels(panels: readonly IDockviewPanel[]): void {
  const closing = [...panels];
  unlessGuarded(closing, () => {
    for (const panel of closing) panel.api.close();
  });
}
