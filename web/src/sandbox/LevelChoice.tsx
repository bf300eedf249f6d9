import type { Host } from "@proto/host_pb";
import { SandboxLevel } from "@proto/sandbox_pb";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { Button } from "@/ui/Button";
import { RadioCards } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { lacks } from "./levels";
import "./sandbox.css";
import { LEVELS } from "./words";

interface Props {
  value: SandboxLevel;
  /** What it cannot enforce cannot be chosen. */
  host?: Host;
  onChange: (level: SandboxLevel) => Promise<unknown>;
}

/** The levels and what each means. A change takes a second press, since an arrow key alone moves among them. */
export function LevelChoice({ value, host, onChange }: Props) {
  const operator = useIsOperator();
  const [chosen, setChosen] = useState<SandboxLevel>();
  const { busy, error, run } = useMutation();
  if (chosen === value) setChosen(undefined);
  const cards = LEVELS.map(({ level, name, meaning }) => ({
    value: `${level}`,
    disabled: level !== value && (!operator || lacks(host, level)),
    content: (
      <span>
        <b className={level === SandboxLevel.OFF ? "red" : ""}>{name}</b>
        <small className="muted">{meaning}</small>
      </span>
    ),
  }));
  const off = chosen === SandboxLevel.OFF;
  return (
    <div className="stack sandbox-levels">
      <RadioCards legend="Level" value={`${chosen ?? value}`} cards={cards} onChange={(to) => setChosen(Number(to))} />
      {chosen && (
        <div className="row wrap">
          <Button
            key={chosen}
            variant={off ? "danger" : "primary"}
            busy={busy}
            onClick={() => run(() => onChange(chosen))}
          >
            {off ? "Turn the sandbox off" : "Change the level"}
          </Button>
          <span className="small muted">
            {off || value === SandboxLevel.NETWORK
              ? "An agent gets it with its next turn."
              : "An agent at work is restarted, and goes on."}
          </span>
        </div>
      )}
      {chosen && <ErrorText>{error}</ErrorText>}
    </div>
  );
}
