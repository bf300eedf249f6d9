import { useIsOperator } from "@/api/device";
import { BoardBar } from "@/board/BoardBar";
import type { PanelProps } from "@/shell/panel";
import { Page } from "@/ui/Page";
import { Pools } from "./Pools";
import { Schedules } from "./Schedules";
import { Scoreboard } from "./Scoreboard";
import { Syncs } from "./Syncs";

export default function Unattended({ params: { project } }: PanelProps) {
  const operator = useIsOperator();
  return (
    <div className="tool">
      <BoardBar view="unattended" project={project} />
      <Page>
        <Schedules projectId={project} />
        <Scoreboard projectId={project} />
        {operator && <Pools />}
        {operator && <Syncs projectId={project} />}
      </Page>
    </div>
  );
}
