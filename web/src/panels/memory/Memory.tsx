import type { MemoryFile } from "@proto/skill_pb";
import { Brain, FileText, NotebookText } from "lucide-react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { OnFolder, openAt, type Place, skillService } from "@/insight/OnFolder";
import { byteSize, shortPath } from "@/lib/format";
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

function Files({ place }: { place: Place }) {
  const { hostId, folder } = place;
  const live = useLive(hostId, `${hostId}:${folder}`, (signal) =>
    allPages((page) => skillService.listMemoryFiles({ hostId, folder, ...page }, { signal })),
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
  return (
    <Page>
      {[...new Set(files.map((file) => file.harness))].map((harness) => {
        const own = files.filter((file) => file.harness === harness);
        const size = own.reduce((total, file) => total + Number(file.size ?? 0), 0);
        return (
          <Section
            key={harness}
            title={harness}
            description={size ? `${byteSize(size)} in all. It reads them when it starts.` : "It has none yet."}
          >
            <List label={`Files of ${harness}`}>
              {own
                .toSorted((a, b) => Number(a.size === undefined) - Number(b.size === undefined))
                .map((file) => (
                  <FileRow key={file.path} file={file} place={place} />
                ))}
            </List>
          </Section>
        );
      })}
    </Page>
  );
}

function FileRow({ file: { path, size, learned, file }, place }: { file: MemoryFile; place: Place }) {
  const name = shortPath(path, place);
  async function create() {
    await changingFiles(hub.files.createFile({ hostId: place.hostId, root: file?.root, path: file?.path }));
    openAt(place, file);
  }
  const absent = size === undefined;
  return (
    <ListRow
      icon={learned ? <Brain /> : <FileText />}
      title={
        <code className={absent ? "muted" : ""} title={path}>
          {name}
        </code>
      }
      detail={!absent && `${byteSize(Number(size))} of ${learned ? "the agent's own notes" : "instructions"}`}
      actions={
        <Button
          variant={absent ? "quiet" : "plain"}
          aria-label={`${absent ? "Create" : "Edit"} ${name}`}
          onClick={() => (absent ? reportFailure(create()) : openAt(place, file))}
        >
          {absent ? "Create" : "Edit"}
        </Button>
      }
    />
  );
}
