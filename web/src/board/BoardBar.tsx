import type { ReactNode } from "react";
import { ProjectChooser } from "@/insight/Choosers";
import "@/projects/panels.css";
import { PanelLink } from "@/shell/PanelLink";
import { usePanel } from "@/shell/panel";
import { panelKind } from "@/shell/registry";
import "./board.css";

const VIEWS = ["board", "runs", "review", "unattended", "glance"];

/** The bar that the board's views share. */
export function BoardBar({ view, project, children }: { view: string; project?: string; children?: ReactNode }) {
  const { setParams } = usePanel();
  return (
    <div className="row tool-bar view-bar">
      <div className="row board-views">
        {VIEWS.flatMap((name) => panelKind(name) ?? []).map(({ name, title }) => (
          <PanelLink key={name} name={name} params={{ project }} aria-current={name === view ? "page" : undefined}>
            {title}
          </PanelLink>
        ))}
      </div>
      <ProjectChooser value={project} onChange={(project) => setParams({ project, task: undefined })} />
      {children}
    </div>
  );
}
