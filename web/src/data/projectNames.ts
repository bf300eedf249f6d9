import type { Host } from "@proto/host_pb";
import type { Project } from "@proto/project_pb";
import { useMemo } from "react";
import { shortPath } from "@/lib/format";
import { hosts, projects, useTable } from "./tables";

function namesOf(all: Project[], machines: Host[]): Map<string, string> {
  const hostOf = (hostId: string) => machines.find((host) => host.id === hostId);
  const hostsOf = ({ checkouts }: Project) => checkouts.flatMap(({ hostId }) => hostOf(hostId)?.name ?? []).join(", ");

  function nameOf(project: Project): string {
    const namesakes = all.filter((other) => other !== project && other.name === project.name);
    const [checkout] = project.checkouts;
    if (namesakes.length === 0 || !checkout) return project.name;
    const where = hostsOf(project);
    if (where && namesakes.every((other) => hostsOf(other) !== where)) return `${project.name} (${where})`;
    const folder = shortPath(checkout.path, { home: hostOf(checkout.hostId)?.homeFolder });
    return `${project.name} (${where && machines.length > 1 ? `${where}:` : ""}${folder})`;
  }
  return new Map(all.map((project) => [project.id, nameOf(project)]));
}

/** What to call each project, by id. Two of one name are told apart by their hosts, or else by their folders. */
export function useProjectNames(): Map<string, string> {
  const all = useTable(projects).rows;
  const machines = useTable(hosts).rows;
  return useMemo(() => namesOf(all, machines), [all, machines]);
}

/** The same, for a list to choose from. */
export function useProjectChoices(): { value: string; name: string }[] {
  return [...useProjectNames()].map(([value, name]) => ({ value, name }));
}
