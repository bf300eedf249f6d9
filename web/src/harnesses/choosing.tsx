/** The fields that choose a host, a harness on it and a model. */

import type { Harness } from "@proto/harness_pb";
import type { Host } from "@proto/host_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { standingOf } from "@/data/hostWords";
import { harnesses, hosts, useTable } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { plural } from "@/lib/format";
import { Slot } from "@/shell/slots";
import { Field, Input, RadioCards, Select } from "@/ui/Field";
import { Loading } from "@/ui/Status";
import { HarnessBadge } from "./HarnessBadge";
import { HarnessList, harnessTitle, RescanButton, useHarnessesOn } from "./HarnessList";

/** The host asked for, or else one that is online. */
export function useHost(initial = ""): [Host | undefined, (id: string) => void] {
  const [id, setId] = useState(initial);
  const { rows } = useTable(hosts);
  return [rows.find((host) => host.id === id) ?? rows.find((host) => host.online) ?? rows[0], setId];
}

/** The harness that was chosen, or else the first of the `usual` ones that the host can run, or else any. */
export function useHarnessChoice(
  hostId: string,
  ...usual: (string | undefined)[]
): [Harness | undefined, (name: string) => void] {
  const [chosen, setChosen] = useState<string>();
  const usable = useHarnessesOn(hostId).filter((harness) => harness.available);
  const [first] = [chosen, ...usual].flatMap((name) => usable.filter((harness) => harness.name === name));
  return [first ?? usable[0], setChosen];
}

export function HostField({ value, onChange }: { value?: Host; onChange: (id: string) => void }) {
  const choices = useTable(hosts).rows.map((host) => ({
    value: host.id,
    name: host.online ? host.name : `${host.name} (${standingOf(host).text})`,
  }));
  const away = !value?.online && (
    <span className="orange">Its node is not connected.{value?.local && " Run trussctl up."}</span>
  );
  return (
    <Field label="Host" hint={away}>
      <Select value={value?.id ?? ""} choices={choices} onChange={onChange} />
    </Field>
  );
}

interface HarnessChoiceProps {
  hostId: string;
  value?: Harness;
  onChange: (name: string) => void;
}

export function HarnessChoice({ hostId, value, onChange }: HarnessChoiceProps) {
  const { loaded, error } = useTable(harnesses);
  const all = useHarnessesOn(hostId);
  const missing = all.filter((harness) => !harness.available);
  if (!loaded) return <Loading what="harnesses" error={error} />;
  const install = (
    <div className="stack">
      <div className="row">
        <span className="muted">Run one of these commands on the host, then look again.</span>
        <RescanButton hostId={hostId} />
      </div>
      <HarnessList label="Not installed" harnesses={missing} scrolls />
    </div>
  );
  if (!value) {
    return (
      <div>
        <h3>No harness is installed on this host</h3>
        {missing.length > 0 && install}
      </div>
    );
  }
  const cards = all
    .filter((harness) => harness.available)
    .map((harness) => ({
      value: harness.name,
      content: (
        <>
          <HarnessBadge hostId={hostId} harness={harness.name} />
          <span className="truncate">{harnessTitle(harness)}</span>
        </>
      ),
    }));
  return (
    <div className="stack">
      <RadioCards legend="Harness" value={value.name} cards={cards} onChange={onChange} />
      {value.warning && <p className="small orange">{value.warning}</p>}
      <Slot name="harness" id={value.id} />
      {missing.length > 0 && (
        <details className="small">
          <summary className="faint">{plural(missing.length, "more harness", "more harnesses")} to install</summary>
          {install}
        </details>
      )}
    </div>
  );
}

/** The form's field "model". Where the harness lists none, a name can be typed. */
export function ModelField({ harness, unset, initial = "" }: { harness: Harness; unset?: string; initial?: string }) {
  const [model, setModel] = useState(initial);
  const { value, error, loading } = useRequest(harness.id, (signal) =>
    allPages((page) =>
      hub.discovery.listModels({ hostId: harness.hostId, harness: harness.name, ...page }, { signal }),
    ),
  );
  const models = value?.flatMap((page) => page.models) ?? [];
  const usual = harness.defaultModel || value?.[0].defaultModel;
  const name =
    unset ?? (usual ? `Default (${models.find((model) => model.value === usual)?.name || usual})` : "Default");
  const unlisted = initial && !models.some(({ value }) => value === initial) ? [{ value: initial }] : [];
  const choices = [{ value: "", name }, ...unlisted, ...models];
  return (
    <Field label="Model" hint={error}>
      {loading || models.length > 0 ? (
        <Select name="model" aria-busy={loading} choices={choices} value={model} onChange={setModel} />
      ) : (
        <Input name="model" placeholder={name} value={model} onChange={(event) => setModel(event.target.value)} />
      )}
    </Field>
  );
}
