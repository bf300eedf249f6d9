import type { Diff } from "@proto/common_pb";
import { DiffView } from "@/diff/DiffView";
import { LineCounts } from "@/diff/LineCounts";
import { extensionOf } from "@/lib/paths";
import { BodyText, FileLink } from "./ToolDetail";

const PREVIEW_ROWS = 30;

export default function DiffCard({ diff, verb, rows = PREVIEW_ROWS }: { diff: Diff; verb: string; rows?: number }) {
  return (
    <div className="box chat-diff">
      <div className="row">
        <span className="chat-verb">{verb}</span>
        <FileLink path={diff.path} />
        <LineCounts added={diff.added} removed={diff.removed} />
      </div>
      <BodyText
        body={diff.patch}
        draw={(hunks) => <DiffView language={extensionOf(diff.path)} hunks={hunks} firstRows={rows} />}
      />
    </div>
  );
}
