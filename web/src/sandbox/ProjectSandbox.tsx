import { SandboxLevel } from "@proto/sandbox_pb";
import { hub } from "@/api/hub";
import { projects, useRow } from "@/data/tables";
import { Dialog } from "@/ui/Dialog";
import { GrantedOpenings } from "./GrantedOpenings";
import { LevelChoice } from "./LevelChoice";

export default function ProjectSandbox({ projectId }: { projectId: string }) {
  const project = useRow(projects, projectId);
  return (
    <Dialog title={`Sandbox of ${project?.name}`} description="For its chats and cards that choose no level." wide>
      <LevelChoice
        value={project?.sandbox || SandboxLevel.FILES}
        onChange={(sandbox) => hub.projects.setProjectSandbox({ projectId, sandbox })}
      />
      <GrantedOpenings holder={{ projectId }} />
    </Dialog>
  );
}
