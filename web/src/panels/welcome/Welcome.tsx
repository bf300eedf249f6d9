import { Import, Plus } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { sessions, useTable } from "@/data/tables";
import { useHost } from "@/harnesses/choosing";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { HarnessList, RescanButton, useHarnessesOn } from "@/harnesses/HarnessList";
import { age, millis } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { recentFirst } from "@/projects/checkout";
import { importChat, newChat } from "@/sessions/actions";
import { waits } from "@/sessions/grouping";
import { attentionOf, titleOf } from "@/sessions/status";
import { PanelLink } from "@/shell/PanelLink";
import { Slot } from "@/shell/slots";
import { Button } from "@/ui/Button";
import { List, ListRow } from "@/ui/List";
import { Logo } from "@/ui/Logo";
import { Page, Section } from "@/ui/Page";
import { Dot } from "@/ui/Status";

const RECENT = 4;

function Recent() {
  const chats = recentFirst(useTable(sessions).rows)
    .sort((a, b) => Number(waits(b)) - Number(waits(a)))
    .slice(0, RECENT);
  const now = useNow(30_000);
  if (chats.length === 0) return null;
  return (
    <Section title="Recent chats">
      <List label="Recent chats">
        {chats.map((chat) => {
          const attention = attentionOf(chat);
          return (
            <ListRow
              key={chat.id}
              icon={<HarnessBadge hostId={chat.hostId} harness={chat.harness} />}
              title={
                <PanelLink name="chat" params={{ session: chat.id }}>
                  {titleOf(chat)}
                </PanelLink>
              }
              actions={
                <span className="row small muted">
                  {attention && <Dot tone={attention.tone} />}
                  {attention?.label ?? age(now - millis(chat.activityTime))}
                </span>
              }
            />
          );
        })}
      </List>
    </Section>
  );
}

function Harnesses() {
  const [host] = useHost();
  const hostId = host?.id ?? "";
  const all = useHarnessesOn(hostId);
  const [ready, missing] = [all.filter((one) => one.available), all.filter((one) => !one.available)];
  if (!host) return null;
  return (
    <>
      {ready.length > 0 && (
        <Section title={`Ready on ${host.name}`}>
          <HarnessList
            label="Installed"
            harnesses={ready}
            actions={({ name }) => (
              <Button aria-label={`Start on ${name}`} onClick={() => newChat({ hostId, harness: name })}>
                Start
              </Button>
            )}
          />
        </Section>
      )}
      {missing.length > 0 && (
        <Section
          title="Get a harness"
          description={`Run one of these on ${host.name}. Truss uses it with your own login.`}
          actions={<RescanButton hostId={hostId} />}
        >
          <HarnessList label="Not installed" harnesses={missing} />
        </Section>
      )}
    </>
  );
}

export default function Welcome() {
  const operator = useIsOperator();
  return (
    <Page>
      <header className="stack">
        <Logo width={40} />
        <h2 className="page-title">Welcome to Truss</h2>
        <p className="muted">Run, watch and govern your coding agents. They keep working when you close this page.</p>
        {operator && (
          <div className="row wrap">
            <Button variant="primary" icon={Plus} onClick={() => newChat()}>
              Start a chat
            </Button>
            <Button icon={Import} onClick={importChat}>
              Bring in an existing chat
            </Button>
          </div>
        )}
      </header>
      <Slot name="welcome" />
      <Recent />
      {operator && <Harnesses />}
    </Page>
  );
}
