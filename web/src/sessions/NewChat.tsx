import type { Host } from "@proto/host_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { useProjectNames } from "@/data/projectNames";
import { hosts, projects, rowsOf, sessions, useRow, useTable, works } from "@/data/tables";
import { TicketField, useTicket } from "@/forges/TicketField";
import { isPull } from "@/forges/TicketName";
import { HarnessChoice, HostField, ModelField, useHarnessChoice, useHost } from "@/harnesses/choosing";
import { shortPath } from "@/lib/format";
import { stored } from "@/lib/stored";
import { levelOf, SandboxField } from "@/sandbox/SandboxField";
import { currentSession } from "@/shell/current";
import type { Placement } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Select, textOf } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { type HostFolder, type PlaceKind, projectOf, repositoryAt, useRepository, usualPlace } from "./chatPlace";
import { FolderPicker } from "./FolderPicker";
import { firstPrompts } from "./firstPrompts";
import { APPROVAL_MODES } from "./grants";
import { InitOffer } from "./InitOffer";
import { openChat } from "./open";
import { NewWorktreeFields, newWorktreeOf, PlaceChoice, SharedWorktreeField } from "./PlaceFields";
import { StackField, stackable } from "./StackField";

const useLast = stored("new-chat", { hostId: "", harness: "", folder: "" });

/** What the new-chat dialog starts with, in place of the last choices. */
export interface ChatPreset {
  hostId?: string;
  folder?: string;
  harness?: string;
  /** The chat shares this worktree. */
  worktreeId?: string;
  /** It gets a new worktree, on top of this one. */
  stackOn?: string;
  manager?: boolean;
  placement?: Placement;
}

/** Where the current chat was started. For one in a worktree or reviewing one, that is its project's checkout. */
function lastFolder(): HostFolder {
  const chat = currentSession();
  const worktreeId = chat?.worktreeId || chat?.reviewing?.worktreeId;
  if (!worktreeId) return chat ?? useLast.getState();
  const work = rowsOf(works).find(({ id }) => id === worktreeId);
  return work ? { hostId: work.hostId, folder: `${work.root}/${work.subfolder}` } : useLast.getState();
}

/** The projects that have no checkout on a host, each with the one that its work would be merged in. */
function useProjectsElsewhere(host: Host | undefined) {
  const names = useProjectNames();
  const online = useTable(hosts).rows.flatMap((each) => (each.online ? [each.id] : []));
  return useTable(projects).rows.flatMap(({ id, checkouts }) => {
    const checkout = checkouts.find(({ hostId }) => online.includes(hostId));
    if (!checkout || checkouts.some(({ hostId }) => hostId === host?.id)) return [];
    return [{ value: id, name: names.get(id), where: { hostId: checkout.hostId, folder: checkout.path } }];
  });
}

/** The folder, or a project of another host, and the repository that it is in. */
function useSource(host: Host | undefined, start: Partial<HostFolder>, looks: boolean) {
  const hostId = host?.id ?? "";
  const [typed, setTyped] = useState<Record<string, string>>({});
  const given = hostId === start.hostId && start.folder && shortPath(start.folder, { home: host?.homeFolder });
  const folder = typed[hostId] ?? `${(given || "~").replace(/\/$/, "")}/`;
  const setFolder = (text: string) => setTyped({ ...typed, [hostId]: text });
  const [projectId, setProjectId] = useState("");
  const others = useProjectsElsewhere(host);
  const visiting = looks ? others.find(({ value }) => value === projectId) : undefined;
  const where = visiting?.where ?? { hostId, folder: folder.trim() };
  const found = useRepository(looks && host?.online ? where : undefined);
  return { folder, setFolder, others: looks ? others : [], visiting, setProjectId, where, ...found };
}

export default function NewChat({ placement, manager, worktreeId, ...preset }: ChatPreset) {
  const [start] = useState(() => (preset.hostId ? preset : lastFolder()));
  const [chosenHost, setHostId] = useHost(start.hostId);
  const source = useSource(chosenHost, start, !manager && !worktreeId);
  const { repository, visiting } = source;
  const [ticket, setTicket] = useTicket(repository);
  const pull = isPull(ticket) ? ticket : undefined;

  useTable(sessions); // the usual place depends on who is at work
  const allWork = useTable(works).rows;
  const projectId = repository && projectOf(repository)?.id;
  const open = allWork.filter((work) => work.projectId === projectId && work.folder && work.folder !== work.root);
  const offered: PlaceKind[] = [];
  if (!visiting && !repository?.worktreeId && !pull) offered.push("checkout");
  if (repository || visiting) offered.push("new");
  if (open.length > 0 && !pull) offered.push("shared");
  const [chosenPlace, setPlace] = useState<PlaceKind | undefined>(preset.stackOn ? "new" : undefined);
  const place = offered.find((each) => each === chosenPlace) ?? offered.find((each) => each === usualPlace(repository));
  const shownPlace = place ?? offered[0];
  const [sharedId, setSharedId] = useState<string>();
  const inList = open.find(({ id }) => id === (sharedId ?? repository?.worktreeId)) ?? open[0];
  const shared = worktreeId ? allWork.find(({ id }) => id === worktreeId) : shownPlace === "shared" && inList;
  const bases = stackable(allWork, projectId);
  const [belowId, setBelowId] = useState(preset.stackOn ?? "");
  // A choice does not follow the person into another project.
  const stackOn = !repository || bases.some(({ id }) => id === belowId) ? belowId : "";

  const sharedHost = useRow(hosts, shared ? shared.folderHostId : "");
  const host = sharedHost ?? chosenHost;
  const hostId = host?.id ?? "";
  const usualHarnesses = [preset.harness, repository?.harness, useLast.getState().harness];
  const [harness, setHarness] = useHarnessChoice(hostId, ...usualHarnesses);

  /** A folder can be typed and sent before its repository is known. It gets what it would have been offered. */
  async function worktreeFor(form: FormData) {
    if (worktreeId) return { worktreeId };
    const fresh = { ...newWorktreeOf(form), projectId: visiting?.value, prompt: ticket?.title };
    if (pull) return { ...fresh, startPoint: pull.url };
    if (stackOn && chosenPlace !== "checkout" && !shared && (shownPlace === "new" || source.loading))
      return { ...fresh, stackOn };
    const holdsForAnyFolder = chosenPlace === "checkout" || chosenPlace === "new";
    if (source.loading && !holdsForAnyFolder && !visiting) {
      return usualPlace(await repositoryAt(source.where)) === "new" ? fresh : undefined;
    }
    if (shared) return { worktreeId: shared.id };
    return shownPlace === "new" ? fresh : undefined;
  }

  async function create(form: FormData) {
    const worktree = await worktreeFor(form);
    const sharing = worktree && "worktreeId" in worktree;
    const { session } = await hub.sessions.createSession({
      hostId: sharing ? hostId : chosenHost?.id,
      harness: harness?.name,
      folder: visiting || sharing ? "" : source.where.folder,
      worktree,
      model: textOf(form, "model"),
      approvalMode: Number(form.get("approval")),
      sandbox: levelOf(form),
      tap: form.has("tap"),
      manager,
      title: manager ? "Manager" : textOf(form, "title") || ticket?.title,
    });
    if (!session) return;
    const folder = session.worktreeId ? source.where.folder : session.folder;
    useLast.setState({ harness: session.harness, ...(!worktreeId && { hostId: source.where.hostId, folder }) });
    if (ticket) firstPrompts.set(session.id, { text: pull ? "" : `Resolve ${ticket.label}.`, tickets: [ticket] });
    openChat(session.id, placement);
  }

  const description = manager
    ? "It can file and dispatch cards, and start other agents, with no wider permissions than its own."
    : worktreeId && shared && `It shares the files of “${shared.title}”, on ${shared.branch}.`;
  return (
    <FormDialog
      title={manager ? "New manager chat" : "New chat"}
      description={description}
      action="Start chat"
      wide
      disabled={!harness || !host?.online}
      onSubmit={create}
    >
      <HarnessChoice hostId={hostId} value={harness} onChange={setHarness} />
      {harness && chosenHost?.online && !worktreeId && (
        <>
          {source.others.length > 0 && (
            <Field label="Project" hint={visiting && "Its commits travel to the host that has its checkout."}>
              <Select
                value={visiting?.value ?? ""}
                choices={[{ value: "", name: `A folder on ${chosenHost.name}` }, ...source.others]}
                onChange={source.setProjectId}
              />
            </Field>
          )}
          {!visiting && <FolderPicker host={chosenHost} value={source.folder} onChange={source.setFolder} />}
          {repository && shownPlace && (
            <>
              <TicketField place={repository} value={ticket} onChange={setTicket} />
              <PlaceChoice repository={repository} offered={offered} value={shownPlace} onChange={setPlace} />
              {shownPlace === "new" && !pull && <NewWorktreeFields repository={repository} stacked={!!stackOn} />}
              {shownPlace === "new" && !pull && bases.length > 0 && (
                <StackField bases={bases} target={repository.target} value={stackOn} onChange={setBelowId} />
              )}
              {shared && <SharedWorktreeField open={open} value={shared} onChange={setSharedId} />}
              {shownPlace === "new" && <InitOffer repository={repository} />}
            </>
          )}
          {visiting && !repository && !source.loading && (
            <ErrorText>{source.error ?? `${visiting.name} is no git repository, so it cannot travel.`}</ErrorText>
          )}
        </>
      )}
      <FieldRow>
        {!shared && <HostField value={host} onChange={setHostId} />}
        {harness && <ModelField key={harness.id} harness={harness} />}
        {harness && (
          <Field label="Permissions">
            <Select name="approval" choices={APPROVAL_MODES} />
          </Field>
        )}
      </FieldRow>
      {harness && (
        <SandboxField
          wished={repository?.sandbox?.level}
          hostId={hostId}
          projectId={shared ? shared.projectId : (visiting?.value ?? projectId)}
        />
      )}
      {shared && host && !host.online && <ErrorText>{`Its folder is on ${host.name}, which is offline.`}</ErrorText>}
      {harness?.tappable && (
        <label className="row small muted">
          <input
            key={harness.id}
            type="checkbox"
            name="tap"
            defaultChecked={harness.definition?.tap}
            disabled={harness.definition?.tap}
          />
          Record each model request and response, with the tap
        </label>
      )}
    </FormDialog>
  );
}
