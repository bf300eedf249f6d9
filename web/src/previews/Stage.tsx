import { type CSSProperties, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { percent } from "@/lib/format";
import { useSize, WIDTHS } from "./kept";
import type { Box } from "./messages";

/** In pixels. */
const NOTE = { width: 320, leastHeight: 150, gap: 10 };

interface Props {
  /** Says how to point. */
  hint: boolean;
  /** Floats next to `beside`, a part of the page. */
  note: ReactNode;
  beside?: Box;
  /** Takes the page's place. */
  standIn: ReactNode;
  children: ReactNode;
}

const within = (value: number, most: number) => Math.max(NOTE.gap, Math.min(value, most));

/** Under the box, or over it where that has more room, and never off the stage. */
function placeNote(box: Box, room: { width: number; height: number }): CSSProperties {
  const width = Math.min(NOTE.width, room.width - 2 * NOTE.gap);
  const left = within(box.x, room.width - width - NOTE.gap);
  const [above, below] = [box.y, room.height - box.y - box.height];
  const offset = within(room.height - Math.max(above, below) + NOTE.gap, room.height - NOTE.leastHeight);
  return { width, left, [below >= above ? "top" : "bottom"]: offset, maxHeight: room.height - offset - NOTE.gap };
}

/** Gives a page the chosen width, and shrinks it where there is less room than that. */
export function Stage({ hint, note, beside, standIn, children }: Props) {
  const stage = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = stage.current as HTMLElement;
    // A tab that is out of sight has no width.
    const measure = () => element.clientWidth && setRoom({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);

  const width = WIDTHS[useSize().size] || room.width;
  const scale = room.width < width ? room.width / width : 1;
  const left = Math.round((room.width - width * scale) / 2);
  const onStage = ({ x, y, width, height }: Box) => ({
    ...{ x: left + x * scale, y: y * scale },
    ...{ width: width * scale, height: height * scale },
  });
  return (
    <div ref={stage} className="preview-stage">
      {standIn || (
        <div className="preview-device" style={{ left, width, height: `${100 / scale}%`, scale }}>
          {children}
        </div>
      )}
      {hint ? (
        <p className="preview-hint" role="status">
          Choose an element<span className="preview-keys">, or use the arrow keys and Enter. Esc stops</span>
        </p>
      ) : (
        !standIn && scale < 1 && <p className="preview-hint preview-scale">{`${width} px at ${percent(scale)}`}</p>
      )}
      {note && beside && (
        <div className="box preview-note" style={placeNote(onStage(beside), room)}>
          {note}
        </div>
      )}
    </div>
  );
}
