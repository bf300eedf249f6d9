import type { Preview } from "@proto/preview_pb";
import { AppWindow, CircleAlert, TriangleAlert, Unplug } from "lucide-react";
import { useState } from "react";
import { useRow, works } from "@/data/tables";
import { Note, OnHost } from "@/projects/states";
import { usePanel } from "@/shell/panel";
import { CodeBlock } from "@/text/CodeBlock";
import { Button } from "@/ui/Button";
import { Empty, Loading } from "@/ui/Status";
import "./Pane.css";
import { type Place, usePreviews } from "./place";
import { Viewer, type Wishes } from "./Viewer";
import { labelOf } from "./words";

const EXAMPLE = '[preview.web]\ncommand = "npm run dev -- --port $PORT"';

interface Props extends Wishes {
  place: Place;
  /** Without it, the first is shown. */
  name?: string;
}

/** A worktree's or a checkout's previews, one at a time. Nothing is read or started until it is first in view. */
export function Pane(props: Props) {
  const { visible } = usePanel();
  const [seen, setSeen] = useState(false);
  if (visible && !seen) setSeen(true);
  return <div className="tool preview-pane">{seen && <Chosen {...props} />}</div>;
}

function Chosen({ place, name, ...wishes }: Props) {
  const { value, error, loading, reload } = usePreviews(place);
  const all = value?.previews;
  const work = useRow(works, "workId" in place ? place.workId : "");
  const hostId = "hostId" in place ? place.hostId : work?.folderHostId;
  const problem = value?.problem && <Note icon={TriangleAlert}>{value.problem}</Note>;
  const preview = name ? all?.find((each) => each.name === name) : all?.[0];
  if (all && preview) {
    return (
      <>
        {problem}
        <Viewer key={preview.id} preview={preview} all={all} place={place} {...wishes} />
      </>
    );
  }

  let standIn = (
    <>
      {problem}
      {name && all?.length ? (
        <Gone name={name} others={all} onChoose={wishes.onChoose} />
      ) : (
        <Undeclared target={work?.target} onRetry={reload} />
      )}
    </>
  );
  if (loading) standIn = <Loading what="the preview" />;
  if (error) {
    standIn = (
      <Empty icon={CircleAlert} title="Could not read the previews">
        <p className="verbatim">{error}</p>
        <Button onClick={reload}>Try again</Button>
      </Empty>
    );
  }
  if (!hostId) return standIn;
  return (
    <OnHost hostId={hostId} what="the preview">
      {standIn}
    </OnHost>
  );
}

/** Another does not take its place unasked, since showing that would start it, and this one may be back soon. */
function Gone({ name, others, onChoose }: { name: string; others: Preview[]; onChoose: (name: string) => void }) {
  return (
    <Empty icon={Unplug} title={/^\d+$/.test(name) ? `Nothing is on port ${name} now` : `${name} is not declared here`}>
      <div className="row wrap">
        {others.map((other) => (
          <Button key={other.id} onClick={() => onChoose(other.name)}>
            Show {labelOf(other)}
          </Button>
        ))}
      </div>
    </Empty>
  );
}

function Undeclared({ target, onRetry }: { target?: string; onRetry: () => void }) {
  return (
    <Empty icon={AppWindow} title="Nothing to preview yet">
      <p>
        Declare the project's dev server in <code>truss.toml</code>
        {target ? `, and commit that to ${target}` : ""}. Each worktree then gets its own, on its own port.
      </p>
      <div className="preview-example">
        <CodeBlock code={EXAMPLE} language="toml" />
      </div>
      <p>Or ask the agent to start a server: its port shows up here.</p>
      <Button onClick={onRetry}>Look again</Button>
    </Empty>
  );
}
