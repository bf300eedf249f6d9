import type { Preview } from "@proto/preview_pb";
import { AppWindow } from "lucide-react";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow, useTable, works } from "@/data/tables";
import { shortPath } from "@/lib/format";
import { previewService, previews } from "@/previews/api";
import { paramsOf } from "@/previews/open";
import { isServer } from "@/previews/place";
import { isOffered, isUp, labelOf, standingOf } from "@/previews/words";
import { titleOf } from "@/sessions/status";
import { useCurrentSession } from "@/shell/current";
import { openPanel } from "@/shell/dock";
import { PanelLink } from "@/shell/PanelLink";
import { Button } from "@/ui/Button";
import { List, ListRow } from "@/ui/List";
import { Page, Section } from "@/ui/Page";
import { Dot, Empty, ErrorText, Loading } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";

/** The previews that have been started or offered, on every host. */
export function Overview() {
  const { rows, loaded, error } = useTable(previews);
  const chat = useCurrentSession();
  if (!loaded) return <Loading what="the previews" error={error} />;
  const servers = rows.filter(isServer).sort((a, b) => Number(isUp(b)) - Number(isUp(a)));
  const ofChat = chat && (
    <Button title={titleOf(chat)} onClick={() => openPanel("preview", { ...paramsOf(chat), session: chat.id })}>
      Show the current chat's
    </Button>
  );
  if (servers.length === 0) {
    return (
      <Empty icon={AppWindow} title="No preview is running">
        <p>A preview is a project's dev server, run in one worktree or checkout. Each chat has a way to its own.</p>
        {ofChat}
      </Empty>
    );
  }
  return (
    <Page>
      <Section title="Previews" actions={ofChat}>
        <List label="Previews">
          {servers.map((preview) => (
            <Row key={preview.id} preview={preview} />
          ))}
        </List>
      </Section>
    </Page>
  );
}

function Row({ preview }: { preview: Preview }) {
  const host = useRow(hosts, preview.hostId);
  const where = useRow(works, preview.worktreeId)?.title || shortPath(preview.folder, { home: host?.homeFolder });
  const { busy, error, run } = useMutation();
  const standing =
    host && !host.online ? { tone: "faint" as const, label: `It ${absenceOf(host)}` } : standingOf(preview);
  const stop = () => run(() => previewService.stopPreview({ previewId: preview.id }));
  return (
    <ListRow
      icon={<Dot tone={standing.tone} />}
      title={
        <PanelLink className="link" name="preview" params={{ ...paramsOf(preview), preview: preview.name }}>
          {labelOf(preview)} in {where}
        </PanelLink>
      }
      detail={`On ${host?.name ?? "its host"}. ${(host?.online && preview.why) || `${standing.label}.`}`}
      actions={
        host?.online &&
        isUp(preview) &&
        !isOffered(preview) && (
          <Button busy={busy} onClick={stop}>
            Stop
          </Button>
        )
      }
    >
      <ErrorText>{error}</ErrorText>
    </ListRow>
  );
}
