import type { Session } from "@proto/session_pb";
import { useHarnessOf } from "@/data/tables";
import "./HarnessBadge.css";

const COLORS = ["orange", "cyan", "green", "pink"];

/** A harness's icon. Its letters are drawn by the style sheet, so that they are no part of any name or selection. */
export function HarnessBadge({ hostId, harness: name }: Pick<Session, "hostId" | "harness">) {
  const harness = useHarnessOf({ hostId, harness: name });
  const color = harness && COLORS.includes(harness.color) ? harness.color : "purple";
  const letters = harness?.badge || name.slice(0, 2);
  return (
    <span className={`harness-badge ${color}`} data-letters={letters} title={harness?.title || name} aria-hidden />
  );
}
