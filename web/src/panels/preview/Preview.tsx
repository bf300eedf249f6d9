import { useRow, works } from "@/data/tables";
import { nameOf } from "@/lib/paths";
import PaneInPanel from "@/previews/PaneInPanel";
import { type PanelProps, useTab } from "@/shell/panel";
import { Overview } from "./Overview";

export default function Preview({ params }: PanelProps<"work" | "host" | "folder">) {
  const { work: workId, host: hostId, folder } = params;
  const name = useRow(works, workId)?.title || nameOf(folder);
  useTab({ title: name ? `Preview of ${name}` : "Preview" });
  if (workId) return <PaneInPanel place={{ workId }} params={params} />;
  return hostId && folder ? <PaneInPanel place={{ hostId, folder }} params={params} /> : <Overview />;
}
