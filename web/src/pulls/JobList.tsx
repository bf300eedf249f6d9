import { type ForgeJob, JobState } from "@proto/pull_pb";
import { CircleCheck, CircleDashed, CircleMinus, CircleX } from "lucide-react";
import { useState } from "react";
import { plural, wholeSeconds } from "@/lib/format";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { Spinner } from "@/ui/Status";
import { ForgeIconLink } from "./ForgeLink";
import "./pulls.css";

const FIRST_JOBS = 8;

/** In the order in which they are listed. */
const STATES = new Map([
  [JobState.FAILED, { word: "failed", icon: <CircleX className="red" /> }],
  [JobState.RUNNING, { word: "running", icon: <Spinner /> }],
  [JobState.WAITING, { word: "waiting", icon: <CircleDashed className="faint" /> }],
  [JobState.PASSED, { word: "passed", icon: <CircleCheck className="green" /> }],
  [JobState.SKIPPED, { word: "skipped", icon: <CircleMinus className="faint" /> }],
]);
const rank = ({ state }: ForgeJob) => [...STATES.keys()].indexOf(state);

export function JobList({ jobs }: { jobs: ForgeJob[] }) {
  const [all, setAll] = useState(false);
  const shown = jobs.toSorted((a, b) => rank(a) - rank(b)).slice(0, all ? undefined : FIRST_JOBS);
  if (jobs.length === 0) return null;
  return (
    <ul className="pull-rows" aria-label="Jobs">
      {shown.map((job) => (
        <Job key={`${job.name} ${job.id}`} job={job} />
      ))}
      {shown.length < jobs.length && (
        <li>
          <button type="button" className="row muted" onClick={() => setAll(true)}>
            Show {plural(jobs.length - shown.length, "more job")}
          </button>
        </li>
      )}
    </ul>
  );
}

function Job({ job: { name, state, description, seconds, url, excerpt } }: { job: ForgeJob }) {
  const { word, icon } = STATES.get(state) ?? {};
  return (
    <li>
      <div className="row">
        {icon}
        <span className="pull-words">
          {revealed(name)} <span className="small muted">{description}</span>
        </span>
        <span className="end small faint">
          <span className={state === JobState.FAILED ? "red" : ""}>{word}</span>
          {seconds > 0 && ` · ${wholeSeconds(seconds * 1000)}`}
        </span>
        <ForgeIconLink url={url} label={`Open the job ${name}`} />
      </div>
      {excerpt && <Output text={excerpt} />}
    </li>
  );
}
