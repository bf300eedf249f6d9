/** What the project panels show when a host is away, or a read fails. */

import { CircleAlert, CloudOff, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow, useTable } from "@/data/tables";
import { Button } from "@/ui/Button";
import { Empty, Loading, type Tone } from "@/ui/Status";
import "./panels.css";
import { filesChanged, type Live } from "./useLive";

/** Its children while the host is online. */
export function OnHost({ hostId, what, children }: { hostId: string; what: string; children: ReactNode }) {
  const { loaded, error } = useTable(hosts);
  const host = useRow(hosts, hostId);
  if (!loaded) return <Loading what={what} error={error} />;
  if (host?.online) return children;
  if (!host) return <Empty icon={CloudOff} title="This hub has no such host" />;
  return (
    <Empty icon={CloudOff} title={`${host.name} ${absenceOf(host)}`}>
      <p>Truss will show {what} as soon as it is back.</p>
    </Empty>
  );
}

/** Stands for a live read that has no value yet. */
export function Unread({ what, live, onRetry }: { what: string; live: Live<unknown>; onRetry?: () => void }) {
  if (!live.error) return <Loading what={what} />;
  return (
    <Empty icon={CircleAlert} title={`Could not read ${what}`}>
      <p className="verbatim">{live.error}</p>
      <Button onClick={onRetry ?? filesChanged}>Try again</Button>
    </Empty>
  );
}

interface NoteProps {
  icon: LucideIcon;
  tone?: Tone;
  actions?: ReactNode;
  children: ReactNode;
}

/** A strip across a panel, about all that is under it. */
export function Note({ icon: Icon, tone = "orange", actions, children }: NoteProps) {
  return (
    <div className="row wrap tool-note" role="status">
      <Icon className={tone} />
      <span className="verbatim">{children}</span>
      {actions && <span className="row end">{actions}</span>}
    </div>
  );
}
