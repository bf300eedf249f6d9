import { CopyButton } from "@/ui/Copy";
import "./CodeBlock.css";
import { Output } from "./Output";
import { useHighlight } from "./useHighlight";

/** In characters. Longer code is plain, in a window that scrolls. */
const LONGEST_HIGHLIGHTED = 30_000;

/** `language` is a name or a file extension. */
export function CodeBlock({ code, language = "" }: { code: string; language?: string }) {
  return (
    <div className="box code-block">
      <div className="row small faint">
        <span className="truncate">{language || "text"}</span>
        <CopyButton className="end" text={code} label="Copy the code" />
      </div>
      {code.length > LONGEST_HIGHLIGHTED ? (
        <Output text={code} />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <pre tabIndex={0}>
          <Highlighted code={code} language={language} />
        </pre>
      )}
    </div>
  );
}

function Highlighted({ code, language }: { code: string; language: string }) {
  return (
    <code>
      {useHighlight(code, language).map(([text, className], index) =>
        className ? (
          <span key={index} className={className}>
            {text}
          </span>
        ) : (
          text
        ),
      )}
    </code>
  );
}
