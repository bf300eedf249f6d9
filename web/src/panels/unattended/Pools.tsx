import { Boxes, Plus, Trash2 } from "lucide-react";
import { poolRows, pools } from "@/board/api";
import { hosts, useTable } from "@/data/tables";
import { plural } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { toast } from "@/ui/Toasts";

export function Pools() {
  const { rows } = useTable(poolRows);
  const known = useTable(hosts).rows;
  const remove = (poolId: string, name: string) =>
    showDialog(
      <FormDialog title={`Remove ${name}?`} action="Remove" danger onSubmit={() => pools.removePool({ poolId })} />,
    );
  return (
    <Section
      title="Runner pools"
      description="Nomad starts a node for each card, which delivers its branch and exits."
      actions={
        <Button icon={Plus} onClick={() => showDialog(<NewPool />)}>
          Add a pool
        </Button>
      }
    >
      {rows.length > 0 && (
        <List label="Pools">
          {rows.map(({ id, name, maxCards, scheduler: { value: nomad } }) => (
            <ListRow
              key={id}
              icon={<Boxes />}
              title={name}
              detail={[
                `${nomad?.job} at ${nomad?.address}`,
                plural(known.filter(({ poolId }) => poolId === id).length, "runner"),
                ...(maxCards ? [`at most ${maxCards}`] : []),
              ].join(" · ")}
              actions={<IconButton icon={Trash2} label={`Remove ${name}`} onClick={() => remove(id, name)} />}
            />
          ))}
        </List>
      )}
    </Section>
  );
}

function NewPool() {
  async function add(form: FormData) {
    const [name, address, job, namespace, tokenEnv, hubAddress] = [
      ...["name", "address", "job", "namespace", "variable", "hub"],
    ].map((field) => textOf(form, field));
    const scheduler = { case: "nomad", value: { address, job, namespace, tokenEnv } } as const;
    const added = await pools.addPool({ pool: { name, hubAddress, scheduler, maxCards: Number(form.get("cap")) } });
    for (const warning of added.warnings) toast(warning);
  }
  return (
    <FormDialog
      title="Add a pool"
      description="Register the job with Nomad first. Its file is in docs/unattended.md."
      action="Add the pool"
      wide
      onSubmit={add}
    >
      <FieldRow>
        <Field label="Name">
          <Input name="name" maxLength={40} required />
        </Field>
        <Field label="Nomad's address">
          <Input name="address" type="url" placeholder="http://127.0.0.1:4646" required />
        </Field>
      </FieldRow>
      <FieldRow>
        <Field label="Job">
          <Input name="job" defaultValue="truss-runner" required />
        </Field>
        <Field label="Namespace">
          <Input name="namespace" placeholder="default" />
        </Field>
        <Field label="Cards at once">
          <Input name="cap" type="number" min={0} max={1e6} placeholder="The board's cap" />
        </Field>
      </FieldRow>
      <FieldRow>
        <Field label="Token variable" hint="In the hub's environment, if Nomad has ACLs.">
          <Input name="variable" placeholder="NOMAD_TOKEN" />
        </Field>
        <Field label="The hub, as runners reach it" hint="Empty takes the hub's own guess.">
          <Input name="hub" />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}
