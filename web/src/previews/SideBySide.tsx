import { type ReactNode, useState } from "react";
import { Address } from "./Bar";
import { Pane } from "./Pane";

export interface Contender {
  workId: string;
  name: string;
  heading: ReactNode;
}

/** The same preview in several worktrees, with one address that leads them all. */
export default function SideBySide({ contenders }: { contenders: Contender[] }) {
  const [name, setName] = useState<string>();
  const [page, setPage] = useState<{ path: string }>();
  return (
    <>
      <div className="row preview-all">
        <span className="small muted">Every attempt</span>
        <Address label="Address in every attempt" path={page?.path ?? "/"} onVisit={(path) => setPage({ path })} />
      </div>
      <div className="race">
        {contenders.map(({ workId, name: agent, heading }) => (
          <section key={workId} className="box preview-contender" aria-label={`Preview: ${agent}`}>
            {heading}
            <Pane place={{ workId }} name={name} page={page} onChoose={setName} oneOfMany />
          </section>
        ))}
      </div>
    </>
  );
}
