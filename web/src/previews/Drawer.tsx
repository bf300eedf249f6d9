/** Under the page: the server's log, and what went wrong in the page. */

import { type PageProblem, PageProblemKind, type Preview, PreviewState } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import { CircleAlert, WifiOff } from "lucide-react";
import { useEffect, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { dateTime, millis } from "@/lib/format";
import { Ansi } from "@/text/Output";
import { Button } from "@/ui/Button";
import { Loading } from "@/ui/Status";
import { previewService } from "./api";
import { keep, useKept } from "./kept";
import { TellButton } from "./TellButton";
import { isOffered } from "./words";

type Part = "log" | "problems" | "none";

/** The most that one note holds. */
const MOST_TOLD = 20;

interface Props {
  preview: Preview;
  log: string;
  chat?: Session;
}

export function Drawer({ preview, log, chat }: Props) {
  const [chosen, setChosen] = useState<Part>();
  const watched = preview.state === PreviewState.STARTING || preview.state === PreviewState.EXITED;
  const part = chosen ?? (watched && log ? "log" : "none");
  const toggle = (own: Part) => ({
    "aria-pressed": part === own,
    onClick: () => setChosen(part === own ? "none" : own),
  });
  const { problems, error } = useProblems(preview);
  return (
    <section className="preview-drawer" aria-label="Log and problems">
      <div className="row preview-drawer-bar">
        <code className="truncate muted">
          {part === "none" && <Ansi text={log.slice(log.lastIndexOf("\n") + 1)} />}
        </code>
        <span className="row end">
          <Button variant="quiet" {...toggle("log")}>
            Log
          </Button>
          <Button variant="quiet" {...toggle("problems")}>
            Problems {!!problems?.length && <b className="red">{problems.length}</b>}
          </Button>
        </span>
      </div>
      {part === "log" && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div className="preview-log" role="log" aria-label="Log" aria-live="off" tabIndex={0}>
          <pre className="verbatim">
            {log ? <Ansi text={log} /> : <span className="faint">{whyNoLog(preview)}</span>}
          </pre>
        </div>
      )}
      {part === "problems" &&
        (problems ? (
          <Problems problems={problems} preview={preview} chat={chat} />
        ) : (
          <Loading what="the problems" error={error} />
        ))}
    </section>
  );
}

function whyNoLog(preview: Preview): string {
  return isOffered(preview)
    ? "An agent started this server, so its output is in that chat."
    : "It has said nothing yet.";
}

/** Newest first, since this browser last cleared them. */
function useProblems({ id: previewId, problemCount, startTime }: Preview) {
  const cleared = useKept(({ byId }) => byId[previewId]?.cleared ?? 0);
  const { value, error, reload } = useRequest(previewId, async (signal) =>
    problemCount > 0 ? (await previewService.listPageProblems({ previewId }, { signal })).problems : [],
  );
  useEffect(reload, [problemCount, millis(startTime)]);
  return { problems: value?.filter(({ time }) => millis(time) > cleared).toReversed(), error };
}

function Problems({ problems, preview, chat }: { problems: PageProblem[] } & Omit<Props, "log">) {
  const [latest] = problems;
  if (!latest) return <p className="faint preview-quiet">No console errors or failed requests.</p>;
  const note = "The page has these problems. Find their cause, and mend it.";
  return (
    <div className="preview-problems">
      <div className="row wrap">
        <TellButton
          key={`${problems.length} ${latest.text}`}
          chat={chat}
          preview={preview}
          said={() => ({ note, problems: problems.slice(0, MOST_TOLD).toReversed() })}
        />
        <Button variant="quiet" onClick={() => keep(preview.id, { cleared: millis(latest.time) })}>
          Clear
        </Button>
        {problems.length > MOST_TOLD && <span className="small faint">The latest {MOST_TOLD} are sent.</span>}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <ul aria-label="Problems" tabIndex={0}>
        {problems.map(({ kind, text, page, count, time }, index) => (
          <li key={problems.length - index} className="row">
            {kind === PageProblemKind.REQUEST ? (
              <WifiOff className="orange" role="img" aria-label="Failed request" />
            ) : (
              <CircleAlert className="red" role="img" aria-label="Error" />
            )}
            <pre className="verbatim">{text}</pre>
            <span className="truncate end small faint" title={dateTime(time)}>
              {count > 1 && `${count}× `}
              {page}
            </span>
          </li>
        ))}
      </ul>
    </div>
  );
}
