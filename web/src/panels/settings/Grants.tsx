import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ToolKind } from "@proto/common_pb";
import type { Grant } from "@proto/grant_pb";
import { DoorOpen, Plus, ShieldCheck } from "lucide-react";
import { hub } from "@/api/hub";
import { CardTitle } from "@/board/CardFace";
import { useProjectChoices, useProjectNames } from "@/data/projectNames";
import { grants, sessions, useRow, useTable } from "@/data/tables";
import { dateTime, millis, plural } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { OpeningText } from "@/sandbox/Openings";
import { GRANT_LIFETIMES } from "@/sessions/grants";
import { titleOf } from "@/sessions/status";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { Empty, Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";

const KINDS = new Map([
  [ToolKind.EXECUTE, "Run"],
  [ToolKind.READ, "Read"],
  [ToolKind.EDIT, "Edit"],
  [ToolKind.DELETE, "Delete"],
  [ToolKind.MOVE, "Move"],
  [ToolKind.SEARCH, "Search"],
  [ToolKind.FETCH, "Fetch"],
  [ToolKind.OTHER, "Use the tool"],
]);

function GrantRow({ grant }: { grant: Grant }) {
  const session = useRow(sessions, grant.sessionId);
  const project = useProjectNames().get(grant.projectId);
  const place = session ? `In the chat “${titleOf(session)}”` : `In ${project}`;
  const where = grant.taskId ? (
    <>
      For the card “<CardTitle taskId={grant.taskId} />”
    </>
  ) : (
    place
  );
  const until = grant.expireTime ? `until ${dateTime(grant.expireTime)}` : "until revoked";
  const revoke = () => reportFailure(hub.grants.revokeGrant({ grantId: grant.id }));
  return (
    <ListRow
      icon={grant.opening ? <DoorOpen /> : <ShieldCheck />}
      title={
        grant.opening ? (
          <OpeningText opening={grant.opening} />
        ) : (
          <span className="verbatim">
            <span className="cyan">{KINDS.get(grant.toolKind) ?? "Use"}</span> <code>{grant.pattern}</code>
          </span>
        )
      }
      detail={
        <>
          {where} · {until} · {grant.opening ? "widens the sandbox" : `used ${plural(grant.useCount, "time")}`}
        </>
      }
      actions={<Button onClick={revoke}>Revoke</Button>}
    />
  );
}

function NewGrant() {
  const choices = useProjectChoices();
  function create(form: FormData) {
    const lifetime = Number(form.get("lifetime"));
    const expireTime = lifetime ? timestampFromMs(Date.now() + lifetime) : undefined;
    const terms = { toolKind: Number(form.get("kind")), pattern: textOf(form, "pattern"), expireTime };
    return hub.grants.createGrant({ grant: { projectId: textOf(form, "project"), ...terms } });
  }
  return (
    <FormDialog title="Always allow" action="Grant" wide onSubmit={create}>
      <Field label="Pattern" hint="A simple command, where a last word * stands for any arguments; or a glob on paths.">
        <Input name="pattern" className="mono" placeholder="git status *" required />
      </Field>
      <FieldRow>
        <Field label="What">
          <Select name="kind" choices={[...KINDS].map(([kind, name]) => ({ value: String(kind), name }))} />
        </Field>
        <Field label="In the project">
          <Select name="project" choices={choices} required />
        </Field>
        <Field label="For how long">
          <Select name="lifetime" choices={GRANT_LIFETIMES} />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}

export function Grants() {
  const { rows, loaded, error } = useTable(grants);
  const now = useNow(30_000);
  const live = rows.filter(({ expireTime }) => !expireTime || millis(expireTime) > now);
  return (
    <Section
      title="Grants"
      description="What agents may do without asking. A question always waits for you."
      actions={
        useProjectChoices().length > 0 && (
          <Button icon={Plus} onClick={() => showDialog(<NewGrant />)}>
            Add a grant
          </Button>
        )
      }
    >
      {!loaded && <Loading what="grants" error={error} />}
      {loaded && live.length === 0 && (
        <Empty icon={ShieldCheck} title="No grants">
          <p>Choose “Always allow” when an agent asks, and it is listed here.</p>
        </Empty>
      )}
      {live.length > 0 && (
        <List label="Grants">
          {live.map((grant) => (
            <GrantRow key={grant.id} grant={grant} />
          ))}
        </List>
      )}
    </Section>
  );
}
