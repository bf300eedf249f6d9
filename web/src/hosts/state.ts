import { type Host, HostState } from "@proto/host_pb";
import type { Sample } from "@proto/vitals_pb";
import { useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { usePolled } from "@/data/usePolled";
import type { Tone } from "@/ui/Status";

const SAMPLE_MS = 15_000;
const FIRST_SAMPLE_MS = 2000;

export function standingOf({ state, online }: Host): { text: string; tone: Tone } {
  if (state === HostState.INVITED) return { text: "not joined", tone: "faint" };
  if (state === HostState.REVOKED) return { text: "revoked", tone: "red" };
  return online ? { text: "online", tone: "green" } : { text: "offline", tone: "red" };
}

/** Why a host is not online, to follow its name. */
export function absenceOf({ state }: Host): string {
  if (state === HostState.INVITED) return "has to join again";
  if (state === HostState.REVOKED) return "was revoked";
  return state === HostState.REMOVED ? "was removed" : "is offline";
}

/** Each online host's latest samples, by its id. */
export function useLoads(known: Host[], wanted = true): Map<string, Sample[]> {
  const [empty, setEmpty] = useState(false);
  const online = known.filter((host) => host.online).length;
  const { value } = usePolled(
    String(online),
    (signal) => allPages((page) => hub.hosts.listHostLoads(page, { signal })),
    empty ? FIRST_SAMPLE_MS : SAMPLE_MS,
    wanted,
  );
  const loads = value?.flatMap((page) => page.loads) ?? [];
  useEffect(() => setEmpty(loads.some((load) => load.samples.length === 0)), [value]);
  return new Map(loads.map((load) => [load.hostId, load.samples]));
}
