import type { Session } from "@proto/session_pb";
import { Archive, ChevronRight, Ellipsis, Import, Plus, TrainFront } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { useIsOperator } from "@/api/device";
import { useProjectNames } from "@/data/projectNames";
import { projects, sessions, useTable } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { stored } from "@/lib/stored";
import { useNow } from "@/lib/useNow";
import { importChat, newChat, showArchivedChats } from "@/sessions/actions";
import { abridge, groupByProject, needingAttention, type ProjectChats } from "@/sessions/grouping";
import { projectCommands } from "@/sessions/projects";
import { SessionMenuItems } from "@/sessions/SessionMenuItems";
import { attentionOf, titleOf } from "@/sessions/status";
import { CommandItems } from "@/shell/CommandItems";
import { useCurrent } from "@/shell/current";
import { onDemand } from "@/shell/onDemand";
import { PanelLink } from "@/shell/PanelLink";
import { mergeTogether, useMergeable } from "@/trains/open";
import { IconButton } from "@/ui/Button";
import { Menu } from "@/ui/Menu";
import { Dot, Loading } from "@/ui/Status";
import { ChatStanding } from "./ChatStanding";

const WorkMenuItems = onDemand(() => import("./WorkMenuItems"));

const CHATS_SHOWN = 6;
const MORE_CHATS = 25;

const useFolded = stored<Record<string, true | undefined>>("folded-projects", {});

interface LineProps {
  label: string;
  items: ReactNode;
  /** Another button, before the menu's. */
  action?: ReactNode;
  children: ReactNode;
}

/** A row with a menu, which a right click opens too. */
function Line({ label, items, action, children }: LineProps) {
  const [open, setOpen] = useState(false);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the button inside opens the same menu
    <div
      className="side-line"
      onContextMenu={(event) => {
        event.preventDefault();
        setOpen(true);
      }}
    >
      {children}
      <span className="side-actions">
        {action}
        <Menu open={open} onOpenChange={setOpen} trigger={<IconButton icon={Ellipsis} label={label} />}>
          {items}
        </Menu>
      </span>
    </div>
  );
}

const ChatRow = memo(function ChatRow({ chat, current, now }: { chat: Session; current: boolean; now: number }) {
  const attention = attentionOf(chat);
  const title = titleOf(chat);
  const items = (
    <>
      <SessionMenuItems session={chat} />
      {chat.worktreeId && <WorkMenuItems worktreeId={chat.worktreeId} />}
    </>
  );
  return (
    <li>
      <Line label={`Actions for ${title}`} items={items}>
        <PanelLink
          name="chat"
          params={{ session: chat.id }}
          className={`side-row side-chat ${chat.unread ? "side-unread" : ""}`}
          title={title}
          aria-current={current ? "page" : undefined}
        >
          <HarnessBadge hostId={chat.hostId} harness={chat.harness} />
          <span className="truncate">{title}</span>
          <span className="row end side-note">{attention && <Dot {...attention} />}</span>
          <ChatStanding chat={chat} now={now} />
        </PanelLink>
      </Line>
    </li>
  );
});

function MergeableRow({ projectId }: { projectId: string }) {
  const count = useMergeable(projectId).length;
  if (count === 0) return null;
  return (
    <button type="button" className="side-row side-train" onClick={() => mergeTogether(projectId)}>
      <TrainFront />
      <span className="truncate">{count} can land together…</span>
    </button>
  );
}

function ProjectSection({ project, chats, now }: ProjectChats & { now: number }) {
  const folded = useFolded((all) => all[project.id]);
  const name = useProjectNames().get(project.id) ?? project.name;
  const [count, setCount] = useState(CHATS_SHOWN);
  const { sessionId } = useCurrent();
  const shown = abridge(chats, count, sessionId);
  const urgent = folded && [...needingAttention(chats), ...chats].map(attentionOf).find(Boolean);
  const checkout = project.checkouts.find(({ hostId }) => hostId === chats[0]?.hostId);
  const start = () => newChat({ hostId: checkout?.hostId, folder: checkout?.path });
  const heading = (
    <button
      type="button"
      className="side-row side-project"
      title={checkout?.path}
      aria-expanded={!folded}
      onClick={() => useFolded.setState({ [project.id]: folded ? undefined : true })}
    >
      <ChevronRight />
      <b className="truncate">{name}</b>
      <span className="row end faint side-note">
        {urgent && <Dot {...urgent} />}
        {chats.length}
      </span>
    </button>
  );
  return (
    <li>
      {useIsOperator() ? (
        <Line
          label={`Actions for the project ${name}`}
          action={<IconButton icon={Plus} label={`Start a chat in ${name}`} onClick={start} />}
          items={<CommandItems commands={projectCommands(project)} />}
        >
          {heading}
        </Line>
      ) : (
        heading
      )}
      {!folded && (
        <ul aria-label={name}>
          {shown.map((chat) => (
            <ChatRow key={chat.id} chat={chat} current={chat.id === sessionId} now={now} />
          ))}
        </ul>
      )}
      {!folded && shown.length < chats.length && (
        <button type="button" className="side-row side-more" onClick={() => setCount(count + MORE_CHATS)}>
          {chats.length - shown.length} more
        </button>
      )}
      {!folded && <MergeableRow projectId={project.id} />}
    </li>
  );
}

export function Projects() {
  const { rows, loaded, error } = useTable(sessions);
  const groups = groupByProject(rows, useTable(projects).rows);
  const archived = rows.filter((chat) => chat.archived).length;
  const now = useNow(30_000);
  return (
    <div>
      <div className="row side-heading">
        <h2>Projects</h2>
        {useIsOperator() && <IconButton className="end" icon={Import} label="Import a chat" onClick={importChat} />}
      </div>
      {!loaded && <Loading what="chats" error={error} />}
      {loaded && groups.length === 0 && <p className="side-hint">Your chats will be listed here, by project.</p>}
      <ul className="side-projects">
        {groups.map((group) => (
          <ProjectSection key={group.project.id} {...group} now={now} />
        ))}
      </ul>
      {archived > 0 && (
        <button type="button" className="side-row side-archived" onClick={showArchivedChats}>
          <Archive />
          <span className="truncate">Archived chats</span>
          <span className="end">{archived}</span>
        </button>
      )}
    </div>
  );
}
