import type { Harness } from "@proto/harness_pb";
import { CopyPlus, Pencil, Plus, Trash2 } from "lucide-react";
import { hub } from "@/api/hub";
import { harnesses, hosts, useTable } from "@/data/tables";
import { HostField, useHost } from "@/harnesses/choosing";
import { HarnessList, RescanButton, useHarnessesOn } from "@/harnesses/HarnessList";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Section } from "@/ui/Page";
import { Loading } from "@/ui/Status";
import { DefinitionDialog } from "./DefinitionDialog";

function remove(name: string): void {
  showDialog(
    <FormDialog
      title={`Remove ${name}?`}
      description="Its chats stay, and can go on once a harness has that name again."
      action="Remove"
      danger
      onSubmit={() => hub.harnesses.removeHarness({ name })}
    />,
  );
}

function actionsFor({ name, definition }: Harness) {
  if (!definition) {
    const add = () => showDialog(<DefinitionDialog base={name} />);
    return <IconButton icon={CopyPlus} label={`Add a profile of ${name}`} onClick={add} />;
  }
  const edit = () => showDialog(<DefinitionDialog base={definition.base} stored={definition} />);
  return (
    <>
      <IconButton icon={Pencil} label={`Edit ${name}`} onClick={edit} />
      <IconButton icon={Trash2} label={`Remove ${name}`} onClick={() => remove(name)} />
    </>
  );
}

export function Harnesses() {
  const [host, setHostId] = useHost();
  const hostId = host?.id ?? "";
  const { loaded, error } = useTable(harnesses);
  const listed = useHarnessesOn(hostId);
  return (
    <Section
      title="Harnesses and profiles"
      description="A profile runs a harness under another name, with its own environment, arguments and model."
      actions={
        <>
          <Button icon={Plus} onClick={() => showDialog(<DefinitionDialog base="" />)}>
            Add an ACP agent
          </Button>
          <RescanButton hostId={hostId} />
        </>
      }
    >
      {useTable(hosts).rows.length > 1 && <HostField value={host} onChange={setHostId} />}
      {loaded ? (
        <HarnessList label="Harnesses" harnesses={listed} actions={actionsFor} />
      ) : (
        <Loading what="harnesses" error={error} />
      )}
    </Section>
  );
}
