import { type Pointer, Pointer_Kind } from "@proto/reading_pb";
import {
  Database,
  EyeOff,
  FlaskConicalOff,
  ListMinus,
  type LucideIcon,
  PackagePlus,
  Settings2,
  SkipForward,
  SquareTerminal,
  Workflow,
} from "lucide-react";
import { useState } from "react";
import { revealed } from "@/text/invisible";
import { Button } from "@/ui/Button";
import type { Guide } from "./guide";
import "./reading.css";

const FIRST_POINTERS = 6;

const ICONS: Partial<Record<Pointer_Kind, LucideIcon>> = {
  [Pointer_Kind.TEST_DELETED]: FlaskConicalOff,
  [Pointer_Kind.TEST_SKIPPED]: SkipForward,
  [Pointer_Kind.ASSERTION_REMOVED]: ListMinus,
  [Pointer_Kind.CI]: Workflow,
  [Pointer_Kind.SETTINGS]: Settings2,
  [Pointer_Kind.CHECKED_BY]: SquareTerminal,
  [Pointer_Kind.DEPENDENCY]: PackagePlus,
  [Pointer_Kind.MIGRATION]: Database,
};

const weakensProof = ({ kind }: Pointer) => kind <= Pointer_Kind.CHECKED_BY;

interface Props {
  guide: Guide;
  /** Makes each a button. */
  onShow?: (pointer: Pointer) => void;
}

/** Where to look first. Absent if the rules find nothing. */
export function Pointers({ guide: { value, error, reload }, onShow }: Props) {
  const [all, setAll] = useState(false);
  if (error) {
    return (
      <p className="row wrap pointers-failure" role="status">
        <EyeOff className="orange" />
        <span className="verbatim">Could not find where to look. {error}</span>
        <Button className="end" onClick={reload}>
          Look again
        </Button>
      </p>
    );
  }
  if (!value?.pointers.length) return null;
  const { pointers, pointerCount } = value;
  const shown = all ? pointers : pointers.slice(0, FIRST_POINTERS);
  return (
    <section className="box pointers" aria-label="Where to look">
      <header className="row">
        <b>Where to look</b>
        {pointers.some(weakensProof) && <span className="small muted">This changes what the checks prove.</span>}
      </header>
      <ul>
        {shown.map((pointer, index) => (
          <li key={index}>
            {onShow && pointer.path ? (
              <button type="button" className="row" onClick={() => onShow(pointer)}>
                <Words pointer={pointer} />
              </button>
            ) : (
              <div className="row">
                <Words pointer={pointer} />
              </div>
            )}
          </li>
        ))}
        {pointerCount > shown.length && (
          <li>
            {all ? (
              <div className="row muted">and {pointerCount - shown.length} more</div>
            ) : (
              <button type="button" className="row muted" onClick={() => setAll(true)}>
                Show {pointerCount - shown.length} more
              </button>
            )}
          </li>
        )}
      </ul>
    </section>
  );
}

function Words({ pointer }: { pointer: Pointer }) {
  const { kind, text, path, line } = pointer;
  const Icon = ICONS[kind] ?? EyeOff;
  return (
    <>
      <Icon className={weakensProof(pointer) ? "red" : "orange"} />
      <span className="pointer-text">{revealed(text)}</span>{" "}
      <code className="small muted pointer-place">{revealed(line ? `${path}:${line}` : path)}</code>
    </>
  );
}
