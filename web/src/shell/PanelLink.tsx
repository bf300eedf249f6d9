import type { ComponentProps } from "react";
import { addressOf } from "./address";
import { type Content, openPanel } from "./dock";

/** What a link carries while it is dragged, so that the dock can take it. */
export const DRAGGED_PANEL = "application/x-truss-panel";

/** Opens a panel in the dock; with Alt, in a new window. To the browser it is a link like any other. */
export function PanelLink({
  name,
  params = {},
  ...rest
}: Pick<Content, "name"> & Partial<Content> & ComponentProps<"a">) {
  const address = addressOf({ name, params });
  return (
    <a
      {...rest}
      href={address}
      onDragStart={(event) => event.dataTransfer.setData(DRAGGED_PANEL, address)}
      onClick={(event) => {
        if (event.metaKey || event.ctrlKey || event.shiftKey) return;
        event.preventDefault();
        openPanel(name, params, event.altKey ? "right" : undefined);
      }}
    />
  );
}
