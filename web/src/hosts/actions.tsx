/** What an operator can do to a host. */

import { type Host, HostState } from "@proto/host_pb";
import { Ban, Ellipsis, KeyRound, Pencil, Ticket, Trash2 } from "lucide-react";
import { hub } from "@/api/hub";
import { touched } from "@/lib/edits";
import { CommandItems } from "@/shell/CommandItems";
import type { Command } from "@/shell/commands";
import { IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, Input, textOf } from "@/ui/Field";
import { Menu } from "@/ui/Menu";
import { toast } from "@/ui/Toasts";
import { labelsOf } from "./AddHost";
import { Invited } from "./Invited";

function EditHost({ host }: { host: Host }) {
  const save = (form: FormData) =>
    hub.hosts.updateHost({
      hostId: host.id,
      ...touched(host, { name: textOf(form, "name"), maxCards: Number(form.get("cards")) }),
      labels: { values: labelsOf(form) },
      seenLabels: { values: host.labels },
    });
  return (
    <FormDialog title={`Edit ${host.name}`} action="Save" onSubmit={save}>
      <Field label="Name">
        <Input name="name" required defaultValue={host.name} />
      </Field>
      <Field label="Labels">
        <Input name="labels" defaultValue={host.labels.join(", ")} />
      </Field>
      <Field label="Cards at once" hint="Empty leaves it to the board's cap.">
        <Input name="cards" type="number" min={0} max={10000} defaultValue={host.maxCards || ""} />
      </Field>
    </FormDialog>
  );
}

function hostCommands(host: Host): Command[] {
  const { id: hostId, name } = host;
  const confirm = (action: string, description: string, work: () => Promise<unknown>) => () =>
    showDialog(<FormDialog title={`${action} ${name}?`} {...{ action, description }} danger onSubmit={work} />);
  async function rotate(byCode: boolean) {
    const { invitation } = await hub.hosts.rotateHost({ hostId, byCode });
    if (invitation) showDialog(<Invited {...{ hostId, name, invitation }} />);
    else toast(`${name} has a new token.`);
  }
  const joined = host.state === HostState.JOINED;
  const offers: (Omit<Command, "group"> | false)[] = [
    host.online && { title: "Rotate its token", icon: KeyRound, run: () => rotate(false) },
    {
      title: "New join code…",
      icon: Ticket,
      run: joined
        ? confirm("Invite", "Its token is void and its agents stop, until the new line is pasted there.", () =>
            rotate(true),
          )
        : () => rotate(true),
    },
    host.state !== HostState.REVOKED && {
      title: "Revoke…",
      icon: Ban,
      danger: true,
      run: confirm(
        "Revoke",
        "It is cut off at once. Its agents and terminals are stopped, and its cards blocked.",
        () => hub.hosts.revokeHost({ hostId }),
      ),
    },
    {
      title: "Remove…",
      icon: Trash2,
      danger: true,
      run: confirm("Remove", "It is revoked for good. Its chats can still be read.", () =>
        hub.hosts.removeHost({ hostId }),
      ),
    },
  ];
  const edit = { title: "Edit…", icon: Pencil, run: () => showDialog(<EditHost host={host} />) };
  return [edit, ...(host.local ? [] : offers)].flatMap((offer) => (offer ? { ...offer, group: name } : []));
}

export function HostMenu({ host }: { host: Host }) {
  return (
    <Menu align="end" trigger={<IconButton icon={Ellipsis} label={`Actions: ${host.name}`} />}>
      <CommandItems commands={hostCommands(host)} />
    </Menu>
  );
}
