import type { Rewind } from "@proto/rewind_pb";
import { Undo2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { dateTime, plural } from "@/lib/format";
import { openRewound } from "@/sessions/open";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Remarks } from "./Plan";
import { ReturnDialog } from "./ReturnDialog";

/** Stands where rewound turns were. */
export default function RewoundCard({ rewind }: { rewind: Rewind }) {
  const { id, sessionId, turnCount, title, remarks, createTime } = rewind;
  return (
    <section className="rewound" aria-label={`Rewound: ${title}`}>
      <div className="row">
        <Undo2 />
        <b title={dateTime(createTime)}>{plural(turnCount, "turn")} rewound</b>
        <span className="truncate faint">{title}</span>
        <span className="row end">
          <Button variant="quiet" onClick={() => openRewound(sessionId, id)}>
            Read
          </Button>
          {useIsOperator() && (
            <Button variant="quiet" onClick={() => showDialog(<ReturnDialog rewind={rewind} />)}>
              Return
            </Button>
          )}
        </span>
      </div>
      <Remarks remarks={remarks} />
    </section>
  );
}
