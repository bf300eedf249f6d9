import type { Work } from "@proto/work_pb";
import { Dot } from "@/ui/Status";
import { toneOf, UNDER_WAY } from "./words";
import "./work.css";

/** A dot and a few words, for a list. */
export function WorkStanding({ work }: { work: Work }) {
  const tone = work.agentBusy ? "green" : toneOf(work);
  return (
    <span className={`row small work-standing ${tone}`}>
      <Dot tone={tone} pulse={work.agentBusy || UNDER_WAY.includes(work.state)} />
      {work.agentBusy ? "Its agent is at work" : work.summary}
    </span>
  );
}
