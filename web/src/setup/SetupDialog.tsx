import type { Harness, HarnessSetup } from "@proto/harness_pb";
import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { hosts, useRow } from "@/data/tables";
import { Button } from "@/ui/Button";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, RadioCards, Select, textOf } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { listModels, type Server, save, storedServer, usualServer } from "./server";

interface Props {
  harness: Harness;
  setup: HarnessSetup;
  onSaved: () => void;
}

/** Only a server that has answered can be saved, so a key typed in place of its variable's name is never stored. */
export default function SetupDialog({ harness, setup, onSaved }: Props) {
  const host = useRow(hosts, harness.hostId)?.name ?? "its host";
  const [server, setServer] = useState(() => storedServer(harness) ?? usualServer(setup, 0));
  const [tried, setTried] = useState<{ server: Server; models?: string[] }>();
  const { busy, error, run } = useMutation();
  const current = tried?.server === server;
  const models = current ? tried.models : undefined;

  async function submit(form: FormData) {
    if (models) {
      await save(harness, setup, server, textOf(form, "model"), textOf(form, "window"));
      onSaved();
    } else {
      setTried({ server });
      setTried({ server, models: await listModels(harness, setup, server) });
    }
  }

  return (
    <Dialog wide title={`Set up ${harness.name}`} description="Choose the server that runs its model.">
      <form
        className="dialog-form"
        onSubmit={(event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          void run(() => submit(form));
        }}
      >
        <RadioCards
          legend="Provider"
          value={String(server.provider)}
          cards={setup.providers.map(({ title }, index) => ({ value: String(index), content: title }))}
          onChange={(index) => setServer(usualServer(setup, Number(index)))}
        />
        <FieldRow>
          <Field label="Address" hint={`As ${host} reaches it.`}>
            <Input
              required
              placeholder="http://localhost:8000/v1"
              value={server.url}
              onChange={(event) => setServer({ ...server, url: event.target.value })}
            />
          </Field>
          <Field label="Key variable" hint="Its name in the node's environment, never the key.">
            <Input
              placeholder="None"
              pattern="\s*[A-Za-z_]\w*\s*"
              title="The name of a variable, such as OPENAI_API_KEY"
              value={server.keyName}
              onChange={(event) => setServer({ ...server, keyName: event.target.value })}
            />
          </Field>
        </FieldRow>
        {models && (
          <>
            <p className="row green" role="status">
              <CircleCheck />
              It answers, with {models.length} {models.length === 1 ? "model" : "models"}.
            </p>
            <FieldRow>
              <Field label="Model" hint="It must be able to call tools.">
                <Select name="model" defaultValue={harness.defaultModel} choices={models.map((value) => ({ value }))} />
              </Field>
              {setup.windowVariable && (
                <Field label="Context window" hint="In tokens. If empty, the server is asked.">
                  <Input
                    name="window"
                    type="number"
                    min={1024}
                    placeholder="Default"
                    defaultValue={harness.definition?.env[setup.windowVariable]}
                  />
                </Field>
              )}
            </FieldRow>
          </>
        )}
        <ErrorText>{current ? error : ""}</ErrorText>
        <footer className="row">
          <Button onClick={closeDialog}>Cancel</Button>
          <Button type="submit" variant="primary" busy={busy}>
            {models ? "Save" : "Test connection"}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
