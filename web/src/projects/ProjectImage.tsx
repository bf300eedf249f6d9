import { useState } from "react";
import { reasonOf } from "@/api/errors";
import { dataUrlOf } from "@/lib/dataUrl";
import { useInView } from "@/lib/useInView";
import type { ImageProps } from "@/text/Link";
import { type OnDisk, readFile } from "./disk";
import { type Origin, readings, topOf } from "./locating";
import { useLive } from "./useLive";

interface Read {
  disk: OnDisk;
  url: string;
}

/** Null if the project has no such image. */
async function readImage(origin: Origin, path: string, signal: AbortSignal, last?: Read | null): Promise<Read | null> {
  const checkout = await topOf(origin);
  for (const reading of readings(checkout, origin.folder, path)) {
    try {
      const disk = await readFile({ ...checkout, path: reading, encoding: "" }, signal, last?.disk);
      if (!disk.facts.mediaType.startsWith("image/")) return null;
      return disk.content === last?.disk.content ? last : { disk, url: await dataUrlOf(disk.content) };
    } catch (error) {
      if (reasonOf(error) !== "NOT_FOUND") throw error;
    }
  }
  return null;
}

/** An image that a text names. It is read once it comes into view, and follows the file while it stays there. */
export default function ProjectImage({ origin, path, alt, width, children }: ImageProps & { origin: Origin }) {
  const { ref, inView, seen } = useInView();
  const [undrawable, setUndrawable] = useState<string>();
  const { value, error } = useLive<Read | null>(
    origin.hostId,
    seen ? `${origin.folder}\0${path}` : null,
    (signal, last) => readImage(origin, path, signal, last),
    { once: !inView },
  );
  const url = value?.url === undrawable ? undefined : value?.url;
  return (
    <span ref={ref} title={error}>
      {url ? <img src={url} alt={alt} title={path} width={width} onError={() => setUndrawable(url)} /> : children}
    </span>
  );
}
