import type { Host } from "@proto/host_pb";
import type { Sample } from "@proto/vitals_pb";
import { useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { usePolled } from "@/data/usePolled";

const SAMPLE_MS = 15_000;
const FIRST_SAMPLE_MS = 2000;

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
