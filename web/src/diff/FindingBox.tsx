import { Check, X } from "lucide-react";
import { useRef } from "react";
import { useIsOperator } from "@/api/device";
import { revealed } from "@/text/invisible";
import { Button } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import "./CommentBox.css";
import { Whereabouts } from "./CommentBox";
import { lineName } from "./comments";
import { dismissFindings, type FindingComment, isKept, isUndecided, keepFindings, severityOf } from "./findings";
import type { Line } from "./lines";

interface Props {
  comment: FindingComment;
  /** These two are as for a CommentBox. */
  at?: Line;
  listed?: boolean;
  /** Brings its line into view. With this, its place is a button. */
  onShow?: () => void;
}

export function FindingBox({ comment, at, listed, onShow }: Props) {
  const { path, line, text, outdated, finding } = comment;
  const { name, tone } = severityOf(comment);
  const operator = useIsOperator();
  const box = useRef<HTMLElement>(null);
  const { busy, error, run } = useMutation();

  /** The focus goes to a finding and not to its button, so that a second press decides nothing. */
  function decide(verdict: typeof keepFindings, next: HTMLElement | null | undefined) {
    next?.focus({ preventScroll: true });
    void run(() => verdict([comment]));
  }
  return (
    <article
      ref={box}
      className="diff-comment diff-finding"
      aria-label={`Finding on ${path}, ${lineName(comment)}`}
      data-tone={tone}
      tabIndex={-1}
    >
      <div className="row wrap small">
        <span className={`tag ${tone}`}>{name}</span>
        {onShow && (
          <button type="button" className="truncate mono mention" onClick={onShow}>
            {line ? `${path}:${line}` : path}
          </button>
        )}
        {onShow && outdated && <span className="tag orange">Outdated</span>}
        <span className="faint">by {finding.harness}</span>
      </div>
      {!at && !onShow && <Whereabouts comment={comment} listed={listed} />}
      {/* An agent will read it, and Markdown could hide some of that. */}
      <p className="verbatim">{revealed(text)}</p>
      <span className="row finding-verdicts">
        {isKept(comment) && <span className="tag green">Kept</span>}
        {finding.sent && <span className="tag">Sent to the author</span>}
        {operator && isUndecided(comment) && (
          <Button variant="quiet" icon={Check} disabled={busy} onClick={() => decide(keepFindings, box.current)}>
            Keep
          </Button>
        )}
        {operator && (
          <Button variant="quiet" icon={X} disabled={busy} onClick={() => decide(dismissFindings, heirOf(box.current))}>
            Dismiss
          </Button>
        )}
      </span>
      <ErrorText>{error}</ErrorText>
    </article>
  );
}

/** What has the focus once a finding is gone: its neighbour, or else the control before it. */
function heirOf(box: HTMLElement | null): HTMLElement | undefined {
  const around = box?.closest("section")?.querySelectorAll<HTMLElement>("button:enabled, .diff-finding") ?? [];
  const all = [...around].filter((each) => each.matches(".diff-finding") || !each.closest(".diff-finding"));
  const index = box ? all.indexOf(box) : -1;
  return all[index + 1]?.matches(".diff-finding") ? all[index + 1] : all[index - 1];
}
