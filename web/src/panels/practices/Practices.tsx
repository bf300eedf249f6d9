import { type PracticeFile, PracticeLevel, PracticeService } from "@proto/practice_pb";
import { FileText, Globe } from "lucide-react";
import { clientOf, hub } from "@/api/hub";
import { useFollowedSession } from "@/insight/ForSession";
import { OnFolder, openAt, type Place } from "@/insight/OnFolder";
import { dateTime, plural } from "@/lib/format";
import { LAST_LINE } from "@/projects/open";
import { Unread } from "@/projects/states";
import { changingFiles, useLive } from "@/projects/useLive";
import { titleOf } from "@/sessions/status";
import type { PanelProps } from "@/shell/panel";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { TextArea } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Page, Section } from "@/ui/Page";
import { reportFailure } from "@/ui/Toasts";

const practices = clientOf(PracticeService);

export default function Practices({ params }: PanelProps) {
  const followed = useFollowedSession(params);
  const chat = params.host ? undefined : followed;
  return (
    <OnFolder params={params} what="the practices">
      {(place) => <Levels place={place} sessionId={chat?.id} chatTitle={chat && titleOf(chat)} />}
    </OnFolder>
  );
}

function Levels({ place, sessionId, chatTitle }: { place: Place; sessionId?: string; chatTitle?: string }) {
  const request = { sessionId, hostId: place.hostId, folder: place.folder };
  const live = useLive(place.hostId, JSON.stringify(request), (signal) => practices.getPractices(request, { signal }));
  if (!live.value) return <Unread what="the practices" live={live} />;
  const { files, text, briefing } = live.value;
  const how = briefing?.asInstructions ? "As its MCP instructions" : "Before a prompt";
  const current = text ? briefing?.text.endsWith(text) : !briefing?.text.includes("# The user's practices");
  return (
    <Page>
      <Section title="Practices" description="Every agent that works here is told these, joined in this order.">
        <List label="Practices">
          {files.map((file) => (
            <Level key={file.path} file={file} place={place} />
          ))}
        </List>
      </Section>
      {sessionId && (
        <Section
          title={`What “${chatTitle}” was told`}
          description={briefing?.text ? `${how}, ${dateTime(briefing.time)}.` : "Nothing."}
        >
          {!current && <p className="small orange">It is told the practices as they are now with its next prompt.</p>}
          {briefing?.text && <Output className="box" text={briefing.text} />}
        </Section>
      )}
    </Page>
  );
}

function Level({ file, place }: { file: PracticeFile; place: Place }) {
  const { level, root, path, exists, text, problem } = file;
  const global = level === PracticeLevel.GLOBAL;
  const name = global ? "Everywhere" : level === PracticeLevel.PROJECT ? "This project" : path.replace(/[^/]*$/, "");
  async function edit() {
    if (global) return showDialog(<GlobalDialog previousText={text} />);
    if (!exists) await changingFiles(hub.files.createFile({ hostId: place.hostId, root, path }));
    openAt(place, { $typeName: "truss_api.v1.FileAddress", root, path }, exists ? undefined : LAST_LINE);
  }
  const size = exists ? plural(text.split(/\s+/).filter(Boolean).length, "word") : "not written";
  return (
    <ListRow
      icon={global ? <Globe /> : <FileText />}
      title={name}
      detail={problem ? <span className="red">Left out. {problem}</span> : `${path || "TRUSS.md on the hub"}, ${size}`}
      actions={
        <Button aria-label={`Edit: ${name}`} onClick={() => reportFailure(edit())}>
          {exists ? "Edit" : "Write"}
        </Button>
      }
    />
  );
}

function GlobalDialog({ previousText }: { previousText: string }) {
  const save = (form: FormData) =>
    changingFiles(
      practices.setGlobalPractices({ previousText, text: String(form.get("text")).replaceAll("\r\n", "\n") }),
    );
  return (
    <FormDialog title="Practices for every project" action="Save" wide onSubmit={save}>
      <TextArea name="text" className="mono" rows={16} aria-label="Practices" defaultValue={previousText} />
    </FormDialog>
  );
}
