/** Offers to write the truss.toml that a project lacks. */

import { X } from "lucide-react";
import { hosts, projects, useRow } from "@/data/tables";
import { nameOf } from "@/lib/paths";
import { stored } from "@/lib/stored";
import { useCurrentSession } from "@/shell/current";
import { Button, IconButton } from "@/ui/Button";
import { type Repository, useRepository } from "./chatPlace";
import "./InitOffer.css";
import { proposeSettings } from "./projects";

const useDismissed = stored<Partial<Record<string, true>>>("init-dismissed", {});
const keyOf = (hostId: string, root: string) => `${hostId}:${root}`;

export function InitOffer({ repository }: { repository: Repository }) {
  const { hostId, root, hasSettings } = repository;
  const dismissed = useDismissed((all) => all[keyOf(hostId, root)]);
  if (hasSettings || dismissed) return null;
  return (
    <div className="box row init-offer small">
      <p className="muted">
        {nameOf(root)} has no truss.toml, so its work has no checks.{" "}
        <Button className="link" variant="quiet" onClick={() => proposeSettings({ hostId, folder: root })}>
          Propose one…
        </Button>
      </p>
      <IconButton
        className="end"
        icon={X}
        label="Stop offering a truss.toml for this project"
        onClick={() => useDismissed.setState({ [keyOf(hostId, root)]: true })}
      />
    </div>
  );
}

/** For the project of the chat that was used last. */
export default function CurrentInitOffer() {
  const chat = useCurrentSession();
  const checkouts = useRow(projects, chat?.projectId)?.checkouts ?? [];
  const { hostId = "", path = "" } = checkouts.find(({ hostId }) => hostId === chat?.hostId) ?? checkouts[0] ?? {};
  const online = useRow(hosts, hostId)?.online;
  const dismissed = useDismissed((all) => all[keyOf(hostId, path)]);
  const { repository, loading } = useRepository(online && !dismissed ? { hostId, folder: path } : undefined);
  return repository && !loading ? <InitOffer repository={repository} /> : null;
}
