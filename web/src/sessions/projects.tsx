import type { Project } from "@proto/project_pb";
import { FolderPen } from "lucide-react";
import { hub } from "@/api/hub";
import type { Command } from "@/shell/commands";
import { showDialog } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";

export function renameProjectCommand({ id: projectId, name }: Project): Command {
  const save = (name: string) => hub.projects.renameProject({ projectId, name });
  return {
    title: "Rename the project…",
    group: "This chat",
    detail: name,
    icon: FolderPen,
    operator: true,
    run: () => showDialog(<NameDialog title="Rename this project" name={name} onSave={save} />),
  };
}
