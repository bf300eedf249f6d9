import { type Preview, PreviewKind, PreviewState } from "@proto/preview_pb";
import type { Tone } from "@/ui/Status";

export const isOffered = ({ kind }: Preview) => kind === PreviewKind.OFFERED;

export const isUp = ({ state }: Preview) => state === PreviewState.STARTING || state === PreviewState.RUNNING;

export const labelOf = (preview: Preview) => (isOffered(preview) ? `Port ${preview.port}` : preview.name);

export function standingOf({ state }: Preview): { tone: Tone; label: string } {
  if (state === PreviewState.RUNNING) return { tone: "green", label: "Running" };
  if (state === PreviewState.STARTING) return { tone: "orange", label: "Starting" };
  if (state === PreviewState.EXITED) return { tone: "red", label: "Exited" };
  return { tone: "faint", label: "Stopped" };
}
