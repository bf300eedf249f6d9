import { isWithin } from "@/lib/paths";
import type { Origin } from "./messages";

/** Follows a place in a compiled script back to its source. The script's address stands for the project's folder. */
async function traced(origin: Origin): Promise<Origin | undefined> {
  const { SourceMapConsumer } = await import("source-map-js");
  const place = { line: origin.line, column: origin.column - 1 };
  const { source, line } = new SourceMapConsumer(JSON.parse(origin.map)).originalPositionFor(place);
  if (!source) return undefined;
  // Vite serves what lies outside its root under /@fs.
  return { ...origin, file: decodeURIComponent(new URL(source, origin.file).pathname).replace(/^\/@fs/, ""), line };
}

/** Such as "src/App.jsx:12". Empty if the framework does not tell, or its source map cannot be read. */
export async function sourceOf(origin: Origin | undefined, folder: string): Promise<string> {
  const written = origin?.map ? await traced(origin).catch(() => undefined) : origin;
  if (!written) return "";
  const { file, line, inside } = written;
  const path = (isWithin(folder, file) ? file.slice(folder.length) : file).replace(/^\//, "");
  return `${inside ? "inside " : ""}${path}${line > 0 ? `:${line}` : ""}`;
}
