import { Puzzle } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { usePlugins } from "@/plugins/api";
import { useCommands } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { PanelLink } from "@/shell/PanelLink";

export default function Links() {
  return useIsOperator() && <EnabledPanels />;
}

function EnabledPanels() {
  const panels = (usePlugins().value ?? []).flatMap(({ enabled, hostId: host, name: plugin, panels }) =>
    enabled ? panels.map(({ name: panel, title }) => ({ title, params: { host, plugin, panel } })) : [],
  );
  useCommands(
    panels.map(({ title, params }) => ({ title, group: "Plugins", icon: Puzzle, run: () => openPanel("app", params) })),
  );
  if (panels.length === 0) return null;
  return (
    <div>
      <h2>Plugins</h2>
      {panels.map(({ title, params }) => (
        <PanelLink key={JSON.stringify(params)} name="app" params={params} className="side-row">
          <Puzzle />
          <span className="truncate">{title}</span>
        </PanelLink>
      ))}
    </div>
  );
}
