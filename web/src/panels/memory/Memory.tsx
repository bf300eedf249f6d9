import { type MemoryFile, SkillState } from "@proto/skill_pb";
import { Brain, FileText, NotebookText } from "lucide-react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { inTrash, MoveButtons, Standing } from "@/insight/moving";
import { OnFolder, openAt, type Place, skillService } from "@/insight/OnFolder";
import { byteSize, shortPath } from "@/lib/format";
import { LAST_LINE } from "@/projects/open";
import { Unread } from "@/projects/states";
import { changingFiles, useLive } from "@/projects/useLive";
import type { PanelProps } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { List, ListRow } from "@/ui/List";
import { Page, Section } from "@/ui/Page";
import { Empty } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";

export default function Memory({ params }: PanelProps) {
  return (
    <OnFolder params={params} what="the memory files">
      {(place) => <Files place={place} />}
    </OnFolder>
  );
}

const isAbsent = ({ size, state }: MemoryFile) => size === undefined && state === SkillState.ENABLED;

function Files({ place }: { place: Place }) {
  const { hostId, folder } = place;
  const live = useLive(hostId, `${hostId}:${folder}`, (signal) =>
    allPages((page) => skillService.listMemoryFiles({ hostId, folder, allStates: true, ...page }, { signal })),
  );
  if (!live.value) return <Unread what="the memory files" live={live} />;
  const files = live.value.flatMap((page) => page.files);
  if (files.length === 0) {
    return (
      <Empty icon={NotebookText} title="No harness here loads any">
        <p>Choose a project to see its instruction files.</p>
      </Empty>
    );
  }
  const trashed = inTrash(files);
  return (
    <Page>
      {[...new Set(files.map((file) => file.harness))].map((harness) => {
        const kept = files.filter((file) => file.harness === harness && file.state !== SkillState.TRASHED);
        const disabled = kept.filter((file) => file.state === SkillState.DISABLED).map((file) => file.enabledPath);
        const own = kept.filter((file) => !(isAbsent(file) && disabled.includes(file.path)));
        const loaded = own.filter((file) => file.state === SkillState.ENABLED);
        const size = loaded.reduce((total, file) => total + Number(file.size ?? 0), 0);
        return (
          <Section
            key={harness}
            title={harness}
            description={size ? `${byteSize(size)} in all. It reads them when it starts.` : "It reads none."}
          >
            <List label={`Files of ${harness}`}>
              {own
                .toSorted((a, b) => Number(isAbsent(a)) - Number(isAbsent(b)))
                .map((file) => (
                  <FileRow key={file.path} file={file} place={place} />
                ))}
            </List>
          </Section>
        );
      })}
      {trashed.length > 0 && (
        <Section title="Trash" description="Each stays where it was, with .trash after its name, until you delete it.">
          <List label="Trash">
            {trashed.map((file) => (
              <FileRow key={file.path} file={file} place={place} />
            ))}
          </List>
        </Section>
      )}
    </Page>
  );
}

function FileRow({ file: row, place }: { file: MemoryFile; place: Place }) {
  const { hostId, folder } = place;
  const { path, size, learned, file } = row;
  const name = shortPath(row.enabledPath, place);
  const Icon = learned ? Brain : FileText;
  async function create() {
    await changingFiles(hub.files.createFile({ hostId, root: file?.root, path: file?.path }));
    openAt(place, file, LAST_LINE);
  }
  if (isAbsent(row)) {
    return (
      <ListRow
        icon={<Icon className="faint" />}
        title={
          <code className="muted" title={path}>
            {name}
          </code>
        }
        actions={
          <Button variant="quiet" aria-label={`Create ${name}`} onClick={() => reportFailure(create())}>
            Create
          </Button>
        }
      />
    );
  }
  const about = `${byteSize(Number(size ?? 0))} of ${learned ? "the agent's own notes" : "instructions"}`;
  const move = (state: SkillState) => skillService.moveMemoryFile({ hostId, folder, path, state });
  return (
    <ListRow
      icon={<Icon className={row.state === SkillState.ENABLED ? "purple" : "faint"} />}
      title={
        <button type="button" title={`Open ${path}`} aria-label={`Edit ${name}`} onClick={() => openAt(place, file)}>
          <code>{name}</code>
        </button>
      }
      detail={<Standing of={row} about={about} />}
      actions={<MoveButtons name={name} of={row} move={move} />}
    />
  );
}
