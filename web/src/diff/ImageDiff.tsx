import type { FileChange, Images_Side } from "@proto/common_pb";
import { useRef, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { dataUrlOf } from "@/lib/dataUrl";
import { byteSize } from "@/lib/format";
import { nameOf } from "@/lib/paths";
import { useInView } from "@/lib/useInView";
import { Button } from "@/ui/Button";
import { Segments } from "@/ui/Segments";
import { ErrorText, Loading } from "@/ui/Status";
import "./ImageDiff.css";
import { pathsOf, type ReadPatches } from "./patches";

interface Drawable {
  url: string;
  bytes: number;
  width: number;
  height: number;
}

type Side = Drawable | { problem: string };

async function prepare(side: Images_Side | undefined): Promise<Side | undefined> {
  if (!side || side.problem) return side && { problem: side.problem };
  const image = new Image();
  image.src = await dataUrlOf(new Blob([side.data as Uint8Array<ArrayBuffer>], { type: side.mediaType }));
  try {
    await image.decode();
  } catch {
    return { problem: `This browser cannot draw its ${byteSize(side.data.length)}.` };
  }
  // An SVG need not say how large it is.
  const { src: url, naturalWidth, naturalHeight } = image;
  return { url, bytes: side.data.length, width: naturalWidth || 300, height: naturalHeight || 150 };
}

interface Props {
  change: FileChange;
  /** They are read again when this changes. */
  version: string;
  read: ReadPatches;
}

/** An image before and after its change, read once it comes into view. */
export default function ImageDiff({ change, version, read }: Props) {
  const { ref, seen } = useInView();
  const [view, setView] = useState<"beside" | "swipe">("beside");
  const { value, error, reload } = useRequest(seen ? version : null, async (signal) => {
    const patches = await read({ paths: pathsOf(change), contextLines: 0, images: true }, signal);
    const images = patches.find((patch) => patch.change.path === change.path)?.images;
    return { before: await prepare(images?.before), after: await prepare(images?.after) };
  });
  // The last two stay up while the next are read, so that the page does not jump.
  const last = useRef(value);
  last.current = error ? undefined : (value ?? last.current);
  const { before, after } = last.current ?? {};
  const name = nameOf(change.path);
  const both = before && after && "url" in before && "url" in after ? { before, after } : undefined;
  const same = both && both.before.url === both.after.url;

  return (
    <div ref={ref} className="stack image-diff">
      {!last.current && !error && <Loading what="the image" />}
      {error && (
        <div className="row wrap">
          <ErrorText>{error}</ErrorText>
          <Button onClick={reload}>Try again</Button>
        </div>
      )}
      {both && !same && (
        <Segments
          label="Compare"
          value={view}
          choices={{ beside: "Side by side", swipe: "Swipe" }}
          onChange={setView}
        />
      )}
      {both && !same && view === "swipe" ? (
        <Swipe name={name} {...both} />
      ) : (
        <div className="image-diff-sides">
          {before && !same && <Figure name={name} label={after ? "Before" : "Deleted"} tone="red" side={before} />}
          {after && (
            <Figure
              name={name}
              label={same ? "Unchanged" : before ? "After" : "Added"}
              tone={same ? "muted" : "green"}
              side={after}
            />
          )}
        </div>
      )}
    </div>
  );
}

function Figure({ name, label, tone, side }: { name: string; label: string; tone: string; side: Side }) {
  return (
    <figure>
      <figcaption className="row wrap small">
        <b className={tone}>{label}</b>
        {"url" in side && (
          <span className="muted">
            {side.width} × {side.height} · {byteSize(side.bytes)}
          </span>
        )}
      </figcaption>
      {"url" in side ? (
        <img className="checkered" src={side.url} alt={`${label}: ${name}`} width={side.width} />
      ) : (
        <p className="small muted">{side.problem}</p>
      )}
    </figure>
  );
}

/** The two at one scale, one over the other, so that a small change shows. */
function Swipe({ name, before, after }: { name: string; before: Drawable; after: Drawable }) {
  const [share, setShare] = useState(50);
  const width = Math.max(before.width, after.width);
  const layer = (label: string, side: Drawable, clipPath: string) => (
    <div style={{ clipPath }}>
      <img src={side.url} alt={`${label}: ${name}`} style={{ width: `${(100 * side.width) / width}%` }} />
    </div>
  );
  return (
    <>
      <div className="checkered image-swipe" style={{ width }}>
        {layer("Before", before, `inset(0 ${100 - share}% 0 0)`)}
        {layer("After", after, `inset(0 0 0 ${share}%)`)}
        <span style={{ left: `${share}%` }} />
      </div>
      <div className="row small image-swipe-bar" style={{ width }}>
        <b className="red">Before</b>
        <input
          type="range"
          aria-label="How much shows as it was before"
          value={share}
          onChange={({ target }) => setShare(target.valueAsNumber)}
        />
        <b className="green">After</b>
      </div>
    </>
  );
}
