import type { Plugin } from "@proto/plugin_pb";
import { Plus, Puzzle, Trash2 } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { hosts, useRow } from "@/data/tables";
import { HostField, useHost } from "@/harnesses/choosing";
import { plugins, pluginsChanged, usePlugins } from "@/plugins/api";
import { FolderPicker } from "@/sessions/FolderPicker";
import { revealed } from "@/text/invisible";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";

async function changing<T>(hostId: string, work: Promise<T>): Promise<T> {
  const outcome = await work;
  pluginsChanged();
  await hub.harnesses.rescanHarnesses({ hostId });
  return outcome;
}

export function Plugins() {
  const { value, error } = usePlugins();
  return (
    <Section
      title="Plugins"
      description="Panels and harnesses that others have made."
      actions={
        <Button icon={Plus} onClick={() => showDialog(<AddDialog />)}>
          Add a plugin
        </Button>
      }
    >
      {!value && <Loading what="the plugins" error={error} />}
      {value?.length === 0 && (
        <Empty icon={Puzzle} title="No plugins">
          <p>
            <code>trussctl plugin new NAME</code> makes one to start from.
          </p>
        </Empty>
      )}
      {!!value?.length && (
        <List label="Plugins">
          {value.map((plugin) => (
            <Row key={plugin.hostId + plugin.name} hostId={plugin.hostId} plugin={plugin} />
          ))}
        </List>
      )}
    </Section>
  );
}

function Row({ hostId, plugin }: { hostId: string; plugin: Plugin }) {
  const { name, enabled, problem, harnesses, panels } = plugin;
  const has = [...harnesses, ...panels.map(({ title }) => title)].join(", ");
  const disable = () => reportFailure(changing(hostId, plugins.setPluginEnabled({ hostId, name })));
  const remove = () => changing(hostId, plugins.removePlugin({ hostId, name }));
  return (
    <ListRow
      icon={<Puzzle className={enabled ? "green" : ""} />}
      title={name}
      detail={[useRow(hosts, hostId)?.name, has].filter(Boolean).join(" · ")}
      actions={
        <>
          {!problem && (
            <Button onClick={enabled ? disable : () => showDialog(<EnableDialog hostId={hostId} plugin={plugin} />)}>
              {enabled ? "Disable" : "Enable…"}
            </Button>
          )}
          <IconButton
            icon={Trash2}
            label={`Remove ${name}`}
            onClick={() =>
              showDialog(<FormDialog title={`Move ${name} to the trash?`} action="Remove" danger onSubmit={remove} />)
            }
          />
        </>
      }
    >
      <ErrorText>{problem}</ErrorText>
    </ListRow>
  );
}

function EnableDialog({ hostId, plugin: { name, digest, asks } }: { hostId: string; plugin: Plugin }) {
  const enable = () => changing(hostId, plugins.setPluginEnabled({ hostId, name, digest, enabled: true }));
  return (
    <FormDialog
      title={`Enable ${name}?`}
      description="If it later asks for more, you are asked again."
      action="Enable"
      wide
      onSubmit={enable}
    >
      <ul className="stack">
        {asks.map((ask) => (
          <li key={ask} className="verbatim">
            {revealed(ask)}
          </li>
        ))}
      </ul>
    </FormDialog>
  );
}

function AddDialog() {
  const [host, setHostId] = useHost();
  const [folder, setFolder] = useState("~/");
  async function add() {
    const hostId = host?.id ?? "";
    const { plugin } = await changing(hostId, plugins.addPlugin({ hostId, folder }));
    if (plugin) showDialog(<EnableDialog hostId={hostId} plugin={plugin} />);
  }
  return (
    <FormDialog
      title="Add a plugin"
      description="A folder that has a truss-plugin.toml."
      action="Add"
      wide
      onSubmit={add}
    >
      {host?.online && <FolderPicker host={host} value={folder} onChange={setFolder} />}
      <HostField value={host} onChange={setHostId} />
    </FormDialog>
  );
}
