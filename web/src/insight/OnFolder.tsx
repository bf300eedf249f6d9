import { type FileAddress, SkillService } from "@proto/skill_pb";
import type { ReactNode } from "react";
import { clientOf } from "@/api/hub";
import { hosts, projects, useTable } from "@/data/tables";
import { useHost } from "@/harnesses/choosing";
import { shortPath } from "@/lib/format";
import { openEditor } from "@/projects/open";
import { OnHost } from "@/projects/states";
import { usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Select } from "@/ui/Field";
import { useFollowedSession } from "./ForSession";

export const skillService = clientOf(SkillService);

/** Where harnesses would work. With no folder there is only what the user has. */
export interface Place {
  hostId: string;
  folder: string;
  home: string;
}

export const openAt = ({ hostId }: Place, file?: FileAddress, line?: number) =>
  file && openEditor({ hostId, root: file.root }, file.path, line);

interface Props {
  params: Params;
  what: string;
  children: (place: Place) => ReactNode;
}

/** Chooses a host and a folder: the current chat's, unless `host` and `root` say otherwise. */
export function OnFolder({ params, what, children }: Props) {
  const { setParams } = usePanel();
  const chat = useFollowedSession(params);
  const [anyHost] = useHost();
  const machines = useTable(hosts).rows;
  const checkouts = useTable(projects).rows.flatMap((project) => project.checkouts);
  const hostId = params.host ?? chat?.hostId ?? anyHost?.id ?? "";
  const folder = (params.host ? params.root : chat?.folder) ?? "";
  const home = machines.find(({ id }) => id === hostId)?.homeFolder ?? "";
  // An address may name a folder that is no project's.
  const places = params.host && folder ? [...checkouts, { hostId, path: folder }] : checkouts;
  const pathsOn = (id: string) => [...new Set(places.filter((place) => place.hostId === id).map(({ path }) => path))];
  const choices = machines.flatMap(({ id, name, homeFolder }) => [
    { value: `${id}:`, name: `${name}, in no project` },
    ...pathsOn(id).map((path) => ({
      value: `${id}:${path}`,
      name: `${name}: ${shortPath(path, { home: homeFolder })}`,
    })),
  ]);
  function choose(value: string) {
    const [, host, root] = /^(.*?):(.*)$/s.exec(value) ?? [];
    setParams({ host, root: root || undefined });
  }
  return (
    <div className="tool">
      <div className="row tool-bar filters">
        <Select
          aria-label="Host and project"
          value={params.host ? `${hostId}:${folder}` : ""}
          choices={[
            {
              value: "",
              name: chat ? `With the current chat: ${shortPath(chat.folder, { home })}` : "With the current chat",
            },
            ...choices,
          ]}
          onChange={choose}
        />
      </div>
      <OnHost hostId={hostId} what={what}>
        {children({ hostId, folder, home })}
      </OnHost>
    </div>
  );
}
