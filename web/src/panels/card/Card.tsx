import type { Host } from "@proto/host_pb";
import { SandboxLevel } from "@proto/sandbox_pb";
import { Column, type Task, TaskAction, TaskState } from "@proto/task_pb";
import { MessageSquare, StickyNote } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { CardMenu, cardCommands } from "@/board/actions";
import { tasks, useCard } from "@/board/api";
import { Standing, Tags } from "@/board/CardFace";
import { cardTitle, RISKS } from "@/board/words";
import { hosts, useRow, works } from "@/data/tables";
import { usePages } from "@/data/usePages";
import { CardBudget } from "@/insight/CardBudget";
import { dateTime, dollars, plural, shortPath } from "@/lib/format";
import { ForgeLink } from "@/pulls/ForgeLink";
import { PullStanding } from "@/pulls/PullStanding";
import { wordsFor } from "@/sandbox/words";
import { openChat } from "@/sessions/open";
import { CommandIcon } from "@/shell/CommandItems";
import { runCommand, useCommands } from "@/shell/commands";
import { PanelLink } from "@/shell/PanelLink";
import { type PanelProps, useTab } from "@/shell/panel";
import { StackList } from "@/stacks/StackList";
import { revealed } from "@/text/invisible";
import { Markdown } from "@/text/Markdown";
import { Button } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { Page, Section } from "@/ui/Page";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { Caveats } from "@/work/Caveats";
import { EvidenceList } from "@/work/EvidenceList";
import { WorkLink } from "@/work/WorkLink";
import { shortCommit } from "@/work/words";
import "./Card.css";

const IN_THE_MENU = [TaskAction.UNSPECIFIED, TaskAction.PLAN, TaskAction.SHELVE, TaskAction.BLOCK, TaskAction.DELETE];

export default function Card({ params }: PanelProps) {
  const { value, error, loading } = useCard(params.task);
  const { task, handoff = "" } = value ?? {};
  const commands = task ? cardCommands(task) : [];
  useTab({ title: task && cardTitle(task) });
  useCommands(commands);
  const work = useRow(works, task?.id);
  if (loading) return <Loading what="the card" />;
  if (!task) {
    return (
      <Empty icon={StickyNote} title={error ? "Could not show the card" : "No card is chosen"}>
        <p>{error ?? "Pick one on the board."}</p>
      </Empty>
    );
  }
  const chat = task.lease?.sessionId;
  const asks = task.column === Column.NEEDS_APPROVAL && task.openApprovals > 0;
  const onlyCaveats = task.state === TaskState.REVIEW && !task.merge?.failure;
  return (
    <Page>
      <header className="stack">
        <div className="row">
          <h2 className="card-title">{cardTitle(task)}</h2>
          <CardMenu task={task} />
        </div>
        <div className="row wrap">
          <Standing task={task} />
          <PullStanding pull={task.pull} />
          <Tags task={task} />
        </div>
        {task.reason && !onlyCaveats && (
          <p className={`verbatim ${task.state === TaskState.BLOCKED ? "red" : "muted"}`}>{task.reason}</p>
        )}
        {work && [TaskState.REVIEW, TaskState.BLOCKED, TaskState.EXTERNAL].includes(task.state) && (
          <Caveats work={work} />
        )}
        <div className="row wrap">
          {chat && (
            <Button variant={asks ? "primary" : "plain"} icon={MessageSquare} onClick={() => openChat(chat)}>
              {asks ? "Answer in its chat" : "Open its chat"}
            </Button>
          )}
          {commands
            .filter(({ action }) => !IN_THE_MENU.includes(action))
            .map((command, index) => (
              <Button
                key={command.title}
                variant={index === 0 && command.action !== TaskAction.STOP ? "primary" : "plain"}
                onClick={() => runCommand(command)}
              >
                <CommandIcon icon={command.icon} />
                {command.title}
              </Button>
            ))}
        </div>
      </header>
      {work && <StackList work={work} />}
      <Terms task={task} />
      {task.evidenceCount > 0 && <Evidence task={task} />}
      <Section
        title="Handoff"
        description={
          task.state === TaskState.EXTERNAL ? "Paste this into the tool that you use." : "What its agent is told."
        }
        actions={<CopyButton text={handoff} label="Copy the prompt" />}
      >
        <div className="box card-handoff">
          <Markdown key={handoff} text={handoff.slice(handoff.indexOf("\n"))} />
        </div>
      </Section>
    </Page>
  );
}

const nameOf = (host?: Host) => (host ? `${host.name}${host.online ? "" : ", which is offline"}` : "a removed host");

const onForge = ({ url, label, title }: { url: string; label: string; title: string }) => (
  <div key={url}>
    <ForgeLink url={url}>{label}</ForgeLink> {title}
  </div>
);

function Terms({ task }: { task: Task }) {
  const operator = useIsOperator();
  const host = useRow(hosts, task.hostId);
  const { id, dispatch, merge, verification } = task;
  const worker = useRow(hosts, dispatch?.hostId);
  const path = (folder: string) => shortPath(folder, { home: host?.homeFolder });
  const checks = task.checks.length > 0 ? task.checks : task.projectChecks;
  const link = (name: string, text: string, params = { task: id }) => (
    <PanelLink key={params.task + name} className="link" name={name} params={params}>
      {text}
    </PanelLink>
  );
  const terms: Record<string, ReactNode> = {
    Project: `${path(task.root)} on ${nameOf(host)}`,
    Branch: <code>{`${task.branch} → ${task.target}`}</code>,
    "On top of": task.stack && <WorkLink worktreeId={task.stack.belowId}>{task.stack.belowTitle}</WorkLink>,
    "Pull request": task.pull ? onForge(task.pull) : dispatch?.draftPull && "A draft, once its checks have passed",
    Closes: task.issues.length > 0 && task.issues.map(onForge),
    "Worked on": dispatch?.hostId && dispatch.hostId !== task.hostId && nameOf(worker),
    Folder: task.folder && <code>{shortPath(task.folder, { home: worker?.homeFolder })}</code>,
    Risk: RISKS.get(task.risk),
    Checks:
      checks.length > 0 ? (
        checks.map((check) => <code key={check}>{revealed(check)}</code>)
      ) : (
        <span className="orange">None, so nothing is proved</span>
      ),
    "Waits for":
      task.waitingFor.length > 0 && task.waitingFor.map((each) => link("card", each.title, { task: each.id })),
    "An attempt at": task.raceId && link("review", "A race", { task: task.raceId }),
    Agent: dispatch?.harness && [dispatch.harness, dispatch.model].filter(Boolean).join(", "),
    Sandbox: !!dispatch?.sandbox && (
      <span className={dispatch.sandbox === SandboxLevel.OFF ? "red" : ""}>{wordsFor(dispatch.sandbox)?.name}</span>
    ),
    "Its note": task.note,
    Commit: verification?.commit && `${shortCommit(verification.commit)}, ${plural(verification.fileCount, "file")}`,
    Merged:
      task.state === TaskState.COMPLETE &&
      `As ${shortCommit(merge?.commit)}, by ${merge?.operator || task.pull?.mergedBy || "somebody outside Truss"}, ${dateTime(task.stateTime)}`,
    Cost: task.costUsd !== undefined && dollars(task.costUsd),
    Budget: <CardBudget task={task} />,
    More: (
      <div>
        {link("cost", "Spending")} · {link("search", "Search")}
        {operator && (
          <>
            {" · "}
            {link("timeline", "Timeline")}
          </>
        )}
      </div>
    ),
  };
  return (
    <dl className="card-terms">
      {Object.entries(terms).map(
        ([name, value]) =>
          value && (
            <Fragment key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </Fragment>
          ),
      )}
    </dl>
  );
}

function Evidence({ task: { id: taskId, evidenceCount } }: { task: Task }) {
  const { pages, error, more } = usePages(`${taskId} ${evidenceCount}`, (pageToken, signal) =>
    tasks.listEvidence({ taskId, pageToken, pageSize: 20 }, { signal }),
  );
  return (
    <Section title="Evidence" description="Every command that its host ran, newest first.">
      <ErrorText>{error}</ErrorText>
      {pages.length > 0 && <EvidenceList evidence={pages.flatMap((page) => page.evidence)} />}
      {more && <Button onClick={more}>Show older</Button>}
    </Section>
  );
}
