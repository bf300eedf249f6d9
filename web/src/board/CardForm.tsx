/** Writing a card, or a chain of them. */

import { Risk, type Task, TaskState } from "@proto/task_pb";
import type { TaskDraft } from "@proto/task_service_pb";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { projects, rowsOf, useTable, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { TicketField, useTicket } from "@/forges/TicketField";
import type { Picked } from "@/forges/TicketName";
import { HostField, useHost } from "@/harnesses/choosing";
import { mergedList, touched, touchedEntries } from "@/lib/edits";
import { shortPath } from "@/lib/format";
import { type HostFolder, projectOf } from "@/sessions/chatPlace";
import { FolderPicker } from "@/sessions/FolderPicker";
import { type Base, StackField, stackable } from "@/sessions/StackField";
import { currentSession } from "@/shell/current";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, TextArea, textOf } from "@/ui/Field";
import { worktrees } from "@/work/api";
import { tasks } from "./api";
import { BRIEF_SECTIONS, type BriefSection, IN_REVIEW, RISK_CHOICES, UNDER_WAY } from "./words";

const UNMERGED = [TaskState.BACKLOG, TaskState.PLANNED, TaskState.BLOCKED, ...UNDER_WAY, ...IN_REVIEW];
const SECTIONS = Object.keys(BRIEF_SECTIONS) as BriefSection[];

/** A check of several lines comes back from its field as several checks, which must not count as an edit. */
const lines = (texts: string[]) => texts.join("\n").replace(/\n+/g, "\n").trim();

export function draftOf(form: FormData) {
  const list = (name: string, separator: string) => textOf(form, name).split(separator).filter(Boolean);
  return {
    title: textOf(form, "title"),
    brief: Object.fromEntries(SECTIONS.map((name) => [name, textOf(form, name)])),
    risk: Number(form.get("risk")),
    target: textOf(form, "target"),
    labels: list("labels", ",").map((label) => label.trim()),
    checks: list("checks", "\n"),
    dependencies: form.getAll("after").map(String),
  };
}

/** A repository on a host, and the field that picks it. It starts at `present`, or else in the project. */
export function usePlace(projectId?: string, present?: HostFolder) {
  const [start] = useState(() => {
    if (present) return { hostId: present.hostId, path: present.folder };
    const wanted = projectId ?? currentSession()?.projectId;
    const known = rowsOf(projects);
    return (known.find(({ id }) => id === wanted) ?? known.at(-1))?.checkouts[0];
  });
  const [host, setHostId] = useHost(start?.hostId);
  const [typed, setTyped] = useState<string>();
  const folder = typed ?? `${start ? shortPath(start.path, { home: host?.homeFolder }) : "~"}/`;
  const place = { hostId: host?.id, folder: typed === undefined && start ? start.path : folder.trim() };
  const found = useRequest(host?.online ? JSON.stringify(place) : null, (signal) =>
    worktrees.getRepository(place, { signal }),
  );
  const problem = found.error ?? found.value?.problem;
  const picker = (
    <>
      {host?.online && <FolderPicker host={host} value={folder} onChange={setTyped} />}
      {problem && <p className="small orange">{problem}</p>}
    </>
  );
  return { host, setHostId, place, repository: found.value, picker };
}

/** So that a field stays in its place while another folder is looked at. */
function useLastKnown<T>(value: T | undefined): T | undefined {
  const last = useRef(value);
  last.current = value ?? last.current;
  return last.current;
}

/** The project's open worktrees, and its cards that have none yet. Undefined until they are known. */
function useBases(projectId: string | undefined): Base[] | undefined {
  const open = stackable(useTable(works).rows, projectId);
  const { value: cards } = useRequest(projectId ?? null, (signal) =>
    allPages((page) => tasks.listTasks({ ...page, filter: { projectId, states: UNMERGED } }, { signal })),
  );
  const unstarted = cards
    ?.flatMap((page) => page.tasks)
    .filter(({ id, state }) => state !== TaskState.RACING && !open.some((work) => work.id === id));
  return unstarted && [...open, ...unstarted];
}

interface NewCardProps {
  projectId?: string;
  chain?: boolean;
  /** Where it starts, and on top of which worktree or card. */
  place?: HostFolder;
  stackOn?: string;
}

export function NewCard({ projectId, chain, ...preset }: NewCardProps) {
  const { host, setHostId, place, repository, picker } = usePlace(projectId, preset.place);
  const templates = useRequest(chain ? "templates" : null, (signal) => tasks.listChainTemplates({}, { signal }));
  const roles = templates.value?.templates[0]?.roles ?? [];
  const ticketsAt = useLastKnown(host && repository && { hostId: host.id, root: repository.root });
  const [ticket, setTicket] = useTicket(ticketsAt);
  const bases = useBases(chain ? undefined : ticketsAt && projectOf(ticketsAt)?.id);
  const [belowId, setBelowId] = useState(preset.stackOn ?? "");
  // A choice does not follow the person into another project.
  const stackOn = !bases || bases.some(({ id }) => id === belowId) ? belowId : "";

  function create(form: FormData) {
    const draft = { ...draftOf(form), ...place };
    if (!chain) return tasks.createTask({ draft: { ...draft, ticket: ticket?.url, stackOn } });
    const chosen = form.getAll("role");
    return tasks.createChain({ draft, template: { roles: roles.filter(({ name }) => chosen.includes(name)) } });
  }
  return (
    <FormDialog
      title={chain ? "New chain" : "New card"}
      description={chain && "A card for each role. Each waits until the one before is merged."}
      action={chain ? "Add the cards" : "Add the card"}
      wide
      onSubmit={create}
    >
      <Goal ticket={ticket} />
      {!chain && ticketsAt && <TicketField place={ticketsAt} value={ticket} onChange={setTicket} />}
      {chain && (
        <fieldset>
          <legend className="field-label">Roles, in order</legend>
          <div className="row wrap">
            {roles.map(({ name, brief }) => (
              <label key={name} className="row small" title={brief?.prompt}>
                <input type="checkbox" name="role" value={name} defaultChecked />
                {name}
              </label>
            ))}
          </div>
        </fieldset>
      )}
      {picker}
      {!!bases?.length && (
        <StackField bases={bases} target={repository?.target} value={stackOn} onChange={setBelowId} />
      )}
      <Terms usualChecks={repository?.checks} usualTarget={repository?.target} stacked={!!stackOn}>
        <HostField value={host} onChange={setHostId} />
      </Terms>
    </FormDialog>
  );
}

/** `task` must have its brief. Only what was touched is saved, onto the card as it is by then. */
export function EditCard({ task }: { task: Task }) {
  const shownBelowId = task.stack && !task.stack.leaving && !task.stack.belowGone ? task.stack.belowId : "";
  const [belowId, setBelowId] = useState(shownBelowId);
  const bases = useBases(task.projectId)?.filter(({ id }) => id !== task.id);

  async function save(form: FormData) {
    const { title, risk, target, brief, labels, checks, dependencies } = draftOf(form);
    const present = (await tasks.getTask({ taskId: task.id })).task ?? task;
    const list = (shown: string[], wanted: string[], now: string[]) =>
      lines(shown) === lines(wanted) ? undefined : { values: mergedList(shown, wanted, now) };
    const shownBrief = Object.fromEntries(SECTIONS.map((name) => [name, task.brief?.[name].trim() ?? ""]));
    const presentBrief = Object.fromEntries(SECTIONS.map((name) => [name, present.brief?.[name] ?? ""]));
    const rewritten = touchedEntries(shownBrief, brief);
    const waitedFor = task.waitingFor.map(({ id }) => id);
    await tasks.updateTask({
      taskId: task.id,
      ...touched(task, { title, risk, target: form.has("target") ? target : task.target }),
      brief: Object.keys(rewritten).length > 0 ? { ...presentBrief, ...rewritten } : undefined,
      labels: list(task.labels, labels, present.labels),
      dependencies: list(waitedFor, dependencies, present.dependencies),
      checks: list(task.checks, checks, present.checks),
    });
    if (belowId !== shownBelowId) await hub.work.updateWork({ worktreeId: task.id, stackOn: belowId });
  }
  return (
    <FormDialog title="Edit the card" action="Save" wide onSubmit={save}>
      <Goal task={task} />
      {!!bases?.length && <StackField bases={bases} target={task.target} value={belowId} onChange={setBelowId} />}
      <Terms task={task} usualChecks={task.projectChecks} stacked={!!belowId} />
    </FormDialog>
  );
}

/** With a `ticket`, both may be left empty. */
export function Goal({ task, ticket }: { task?: Pick<Task, "title" | "brief">; ticket?: Picked }) {
  return (
    <>
      <Field label="Title">
        <Input name="title" defaultValue={task?.title} placeholder={ticket?.title} maxLength={200} required={!ticket} />
      </Field>
      <Field label="Goal">
        <TextArea
          name="prompt"
          defaultValue={task?.brief?.prompt}
          placeholder={ticket ? `Anything to add to ${ticket.label}` : "What the agent is to do"}
        />
      </Field>
    </>
  );
}

interface TermsProps {
  task?: Task | TaskDraft;
  usualChecks?: string[];
  usualTarget?: string;
  /** It can have no dependencies. */
  independent?: boolean;
  /** It stands on another, whose target it has. */
  stacked?: boolean;
  children?: React.ReactNode;
}

export function Terms({ task, usualChecks = [], usualTarget, independent, stacked, children }: TermsProps) {
  const hint = usualChecks.length > 0 ? "Empty takes those of truss.toml." : "With none, nothing is proved.";
  return (
    <>
      <Field label="Checks" hint={`A shell command a line. ${hint}`}>
        <TextArea
          name="checks"
          className="mono"
          rows={2}
          defaultValue={task?.checks.join("\n")}
          placeholder={usualChecks.join("\n")}
        />
      </Field>
      <FieldRow>
        <Field label="Risk">
          <Select name="risk" choices={RISK_CHOICES} defaultValue={task?.risk || Risk.MEDIUM} />
        </Field>
        <Field label="Labels">
          <Input name="labels" defaultValue={task?.labels.join(", ")} placeholder="api, docs" />
        </Field>
        {!stacked && (
          <Field label="Merge into">
            <Input name="target" defaultValue={task?.target} placeholder={usualTarget} />
          </Field>
        )}
        {children}
      </FieldRow>
      <details>
        <summary className="small muted">{independent ? "The" : "Dependencies, and the"} rest of the handoff</summary>
        <div className="stack">
          {!independent && <Dependencies task={task && "id" in task ? task : undefined} />}
          {SECTIONS.slice(1).map((name) => (
            <Field key={name} label={BRIEF_SECTIONS[name]}>
              <TextArea name={name} rows={2} defaultValue={task?.brief?.[name]} />
            </Field>
          ))}
        </div>
      </details>
    </>
  );
}

function Dependencies({ task }: { task?: Task }) {
  const [text, setText] = useState("");
  const [chosen, setChosen] = useState<{ id: string; title: string }[]>(task?.waitingFor ?? []);
  const filter = { text, states: UNMERGED };
  const found = useRequest(text.trim() || null, (signal) => tasks.listTasks({ filter, pageSize: 8 }, { signal }));
  const has = (id: string) => chosen.some((each) => each.id === id);
  const offered = found.value?.tasks.filter(({ id }) => id !== task?.id && !has(id)) ?? [];
  return (
    <>
      <Field label="After these cards are merged">
        <Input type="search" placeholder="Find a card" value={text} onChange={(event) => setText(event.target.value)} />
      </Field>
      {[...chosen, ...offered].map((card) => (
        <label key={card.id} className="row small">
          <input
            type="checkbox"
            name="after"
            value={card.id}
            checked={has(card.id)}
            onChange={() => setChosen(has(card.id) ? chosen.filter(({ id }) => id !== card.id) : [...chosen, card])}
          />
          <span className="truncate">{card.title}</span>
        </label>
      ))}
    </>
  );
}
