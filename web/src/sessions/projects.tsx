import { type Project, Trust } from "@proto/project_pb";
import { FileCog, FolderPen, HeartPulse, Shield, ShieldCheck, ShieldOff } from "lucide-react";
import { hub } from "@/api/hub";
import { askToKeepGreen } from "@/pulls/open";
import { showProjectSandbox } from "@/sandbox/open";
import type { Command } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { FormDialog, showDialog, showDialogOnTop } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";
import type { HostFolder } from "./chatPlace";

const InitDialog = onDemand(() => import("./InitDialog"));

export const proposeSettings = (checkout: HostFolder) => showDialogOnTop(<InitDialog {...checkout} />);

export function projectCommands(project: Project): Command[] {
  const settings = [renameCommand, trustCommand, sandboxCommand, keepGreenCommand].map((command) => command(project));
  return [...settings, ...initCommands(project)];
}

function initCommands({ name, checkouts: [checkout] }: Project): Command[] {
  if (!checkout) return [];
  const run = () => proposeSettings({ hostId: checkout.hostId, folder: checkout.path });
  return [{ title: "Propose a truss.toml…", group: "This chat", detail: name, icon: FileCog, operator: true, run }];
}

function sandboxCommand({ id, name }: Project): Command {
  const run = () => showProjectSandbox(id);
  return { title: "The project's sandbox…", group: "This chat", detail: name, icon: Shield, operator: true, run };
}

function keepGreenCommand({ id, name }: Project): Command {
  const title = "Keep the project's pull requests green…";
  return { title, group: "This chat", detail: name, icon: HeartPulse, operator: true, run: () => askToKeepGreen(id) };
}

function trustCommand({ id: projectId, name, trust }: Project): Command {
  const trusted = trust === Trust.TRUSTED;
  const save = () => hub.projects.trustProject({ projectId, trust: trusted ? Trust.UNTRUSTED : Trust.TRUSTED });
  const dialog = (
    <FormDialog
      title={trusted ? `Stop trusting ${name}?` : `Trust ${name}?`}
      action={trusted ? "Stop trusting" : "Trust"}
      onSubmit={save}
    >
      <p>
        {trusted
          ? "Agents will ignore its own settings, hooks, skills and MCP servers."
          : "Agents will load its own settings, hooks, skills and MCP servers. These can run commands as you without asking, and send your key elsewhere."}
      </p>
      <p className="muted">That holds for all its chats and cards, from their next prompt.</p>
    </FormDialog>
  );
  return {
    title: trusted ? "Stop trusting the project…" : "Trust the project…",
    group: "This chat",
    detail: name,
    icon: trusted ? ShieldOff : ShieldCheck,
    operator: true,
    run: () => showDialog(dialog),
  };
}

function renameCommand({ id: projectId, name }: Project): Command {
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
