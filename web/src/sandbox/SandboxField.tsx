import { SandboxLevel } from "@proto/sandbox_pb";
import { useState } from "react";
import { hosts, projects, useRow } from "@/data/tables";
import { Field, Select } from "@/ui/Field";
import { Shortfall } from "./HostSupport";
import { lacks } from "./levels";
import { LEVELS, wordsFor } from "./words";

interface Props {
  hostId: string;
  projectId?: string;
  /** The level that the project's truss.toml asks for just now. */
  wished?: SandboxLevel;
  initial?: SandboxLevel;
  /** It cannot be left to the project. */
  required?: boolean;
}

/** The level of a new chat or run. Read it with `levelOf`. */
export function SandboxField({ hostId, projectId, wished, initial = SandboxLevel.UNSPECIFIED, required }: Props) {
  const [chosen, setChosen] = useState(initial);
  const host = useRow(hosts, hostId);
  const project = useRow(projects, projectId);
  // The hub narrows a project when it first reads such a wish.
  const narrows = wished === SandboxLevel.NETWORK && project?.sandboxWish?.level !== wished;
  const usual = narrows ? wished : project?.sandbox || SandboxLevel.FILES;
  const level = chosen || usual;
  const choices = [
    { value: `${SandboxLevel.UNSPECIFIED}`, name: `The project's (${wordsFor(usual)?.name})` },
    ...LEVELS.map(({ level, name }) => ({ value: `${level}`, name })),
  ];
  const lacking = lacks(host, level);
  const hint = !lacking && <span className={level === SandboxLevel.OFF ? "red" : ""}>{wordsFor(level)?.meaning}</span>;
  return (
    <>
      <Field label="Sandbox" hint={hint}>
        <Select
          name="sandbox"
          choices={choices.slice(required ? 1 : 0)}
          value={chosen}
          onChange={(value) => setChosen(Number(value))}
        />
      </Field>
      {host && lacking && <Shortfall host={host} />}
    </>
  );
}

export const levelOf = (form: FormData): SandboxLevel => Number(form.get("sandbox"));
