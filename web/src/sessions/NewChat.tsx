import { useState } from "react";
import { hub } from "@/api/hub";
import { HarnessChoice, HostField, ModelField, useHarnessChoice, useHost } from "@/harnesses/choosing";
import { shortPath } from "@/lib/format";
import { stored } from "@/lib/stored";
import { currentSession } from "@/shell/current";
import type { Placement } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Select, textOf } from "@/ui/Field";
import { FolderPicker } from "./FolderPicker";
import { APPROVAL_MODES } from "./grants";
import { openChat } from "./open";

const useLast = stored("new-chat", { hostId: "", harness: "", folder: "" });

/** What the new-chat dialog starts with, in place of the last choices. */
export interface ChatPreset {
  hostId?: string;
  folder?: string;
  harness?: string;
  manager?: boolean;
  placement?: Placement;
}

export default function NewChat({ placement, manager, ...preset }: ChatPreset) {
  const [start] = useState(() => {
    const { hostId, folder } = preset.hostId ? preset : (currentSession() ?? useLast.getState());
    return { hostId, folder, harness: preset.harness ?? useLast.getState().harness };
  });
  const [host, setHostId] = useHost(start.hostId);
  const hostId = host?.id ?? "";
  const [harness, setHarness] = useHarnessChoice(hostId, start.harness);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const given = hostId === start.hostId && start.folder && shortPath(start.folder, { home: host?.homeFolder });
  const folder = typed[hostId] ?? `${(given || "~").replace(/\/$/, "")}/`;

  async function create(form: FormData) {
    const request = { hostId, harness: harness?.name, folder: folder.trim(), model: textOf(form, "model") };
    const { session } = await hub.sessions.createSession({
      ...request,
      approvalMode: Number(form.get("approval")),
      tap: form.has("tap"),
      manager,
      title: manager ? "Manager" : "",
    });
    if (!session) return;
    useLast.setState({ hostId, harness: session.harness, folder: session.folder });
    openChat(session.id, placement);
  }

  return (
    <FormDialog
      title={manager ? "New manager chat" : "New chat"}
      description={
        manager && "It can file and dispatch cards, and start other agents, with no wider permissions than its own."
      }
      action="Start chat"
      wide
      disabled={!harness || !host?.online}
      onSubmit={create}
    >
      <HarnessChoice hostId={hostId} value={harness} onChange={setHarness} />
      {harness && host?.online && (
        <FolderPicker host={host} value={folder} onChange={(text) => setTyped({ ...typed, [hostId]: text })} />
      )}
      <FieldRow>
        <HostField value={host} onChange={setHostId} />
        {harness && <ModelField key={harness.id} harness={harness} />}
        {harness && (
          <Field label="Permissions">
            <Select name="approval" choices={APPROVAL_MODES} />
          </Field>
        )}
      </FieldRow>
      {harness?.tappable && (
        <label className="row small muted">
          <input
            key={harness.id}
            type="checkbox"
            name="tap"
            defaultChecked={harness.definition?.tap}
            disabled={harness.definition?.tap}
          />
          Record each model request and response, with the tap
        </label>
      )}
    </FormDialog>
  );
}
