import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";

const ChatSandbox = onDemand(() => import("./ChatSandbox"));
const ProjectSandbox = onDemand(() => import("./ProjectSandbox"));

export const showChatSandbox = (sessionId: string) => showDialog(<ChatSandbox sessionId={sessionId} />);
export const showProjectSandbox = (projectId: string) => showDialog(<ProjectSandbox projectId={projectId} />);
