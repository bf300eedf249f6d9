/** What a chat or a project may use beyond its level: to read, to revoke and to add to. */

import type { Grant } from "@proto/grant_pb";
import { OpeningKind } from "@proto/sandbox_pb";
import { DoorOpen, Plus } from "lucide-react";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { useProjectNames } from "@/data/projectNames";
import { grants, useTable } from "@/data/tables";
import { dateTime, millis } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { Button } from "@/ui/Button";
import { FormDialog, showDialogOnTop } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { type Holder, ownScope } from "./holder";
import { OPENING_VERBS, OpeningText } from "./Openings";
import "./sandbox.css";

const TARGETS: Partial<Record<OpeningKind, { label: string; example: string; hint: string }>> = {
  [OpeningKind.READ]: { label: "Path", example: "~/.aws", hint: "A file or folder that is hidden from agents." },
  [OpeningKind.WRITE]: { label: "Path", example: "~/data", hint: "Secrets inside it stay hidden." },
  [OpeningKind.SOCKET]: {
    label: "Socket",
    example: "/run/postgresql/.s.PGSQL.5432",
    hint: "An agent can do whatever the program behind it will do. Docker's will do anything.",
  },
  [OpeningKind.HOST]: { label: "Host", example: "*.example.com:443", hint: "With no port, it is any port." },
  [OpeningKind.PUSH]: { label: "Remote and branch", example: "origin/feature", hint: "It is pushed with your login." },
};

export function useOpenings(holder: Holder) {
  const { rows, ...table } = useTable(grants);
  const now = useNow(30_000);
  const applies = (grant: Grant) =>
    (["projectId", "sessionId", "taskId"] as const).some((scope) => grant[scope] && grant[scope] === holder[scope]);
  const lasts = ({ expireTime }: Grant) => !expireTime || millis(expireTime) > now;
  return { ...table, rows: rows.filter((grant) => grant.opening && applies(grant) && lasts(grant)) };
}

function NewOpening({ holder }: { holder: Holder }) {
  const [kind, setKind] = useState(OpeningKind.WRITE);
  const { projectId, sessionId, taskId } = holder;
  const scopes = [
    { value: "own", name: taskId ? "This card" : "This chat" },
    { value: "project", name: "Every chat of this project" },
  ];
  function create(form: FormData) {
    const scope = form.get("scope") === "project" ? { projectId } : ownScope(holder);
    return hub.grants.createGrant({ grant: { ...scope, opening: { kind, target: textOf(form, "target") } } });
  }
  const { label = "", example, hint } = TARGETS[kind] ?? {};
  return (
    <FormDialog title="Add an opening" action="Allow" onSubmit={create}>
      <FieldRow>
        <Field label="Agents may">
          <Select
            choices={[...OPENING_VERBS].map(([value, name]) => ({ value: `${value}`, name }))}
            value={kind}
            onChange={(value) => setKind(Number(value))}
          />
        </Field>
        {sessionId && (
          <Field label="For">
            <Select name="scope" choices={scopes} />
          </Field>
        )}
      </FieldRow>
      <Field label={label} hint={hint}>
        <Input name="target" className="mono" autoCapitalize="off" placeholder={example} required />
      </Field>
    </FormDialog>
  );
}

function OpeningRow({ grant: { id: grantId, opening, projectId, taskId, expireTime, wished } }: { grant: Grant }) {
  const project = useProjectNames().get(projectId);
  const scope = projectId ? `Always in ${project}` : `For this ${taskId ? "card" : "chat"}`;
  return (
    <ListRow
      icon={<DoorOpen />}
      title={opening && <OpeningText opening={opening} />}
      detail={[scope, wished && "while its truss.toml asks", expireTime && `until ${dateTime(expireTime)}`]
        .filter(Boolean)
        .join(", ")}
      actions={
        useIsOperator() && <Button onClick={() => reportFailure(hub.grants.revokeGrant({ grantId }))}>Revoke</Button>
      }
    />
  );
}

export function GrantedOpenings({ holder }: { holder: Holder }) {
  const { rows, loaded, error } = useOpenings(holder);
  return (
    <section className="stack">
      <div className="row">
        <h3>Openings</h3>
        {useIsOperator() && (
          <Button className="end" icon={Plus} onClick={() => showDialogOnTop(<NewOpening holder={holder} />)}>
            Add an opening
          </Button>
        )}
      </div>
      {!loaded && <Loading what="openings" error={error} />}
      {loaded && rows.length === 0 && <p className="muted">None. An agent that needs more than its level asks you.</p>}
      {rows.length > 0 && (
        <List label="Openings">
          {rows.map((grant) => (
            <OpeningRow key={grant.id} grant={grant} />
          ))}
        </List>
      )}
    </section>
  );
}
