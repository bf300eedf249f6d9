import type { Item } from "@proto/item_pb";
import type { Session } from "@proto/session_pb";
import { MessageSquare } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { sessions, useTable } from "@/data/tables";
import { useBriefItems } from "@/data/useBriefItems";
import { recentFirst } from "@/projects/checkout";
import "@/projects/panels.css";
import { useCurrentSession } from "@/shell/current";
import { usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Empty, Loading } from "@/ui/Status";
import "./insight.css";

interface Props {
  params: Params;
  what: string;
  children: (session: Session, items: Item[]) => ReactNode;
}

/** The chat that was used last. Opening the panel with `session` makes that one so. */
export function useFollowedSession(params: Params): Session | undefined {
  const { setParams } = usePanel();
  const { rows } = useTable(sessions);
  const current = useCurrentSession();
  useEffect(() => {
    if (params.session && params.session === current?.id) setParams({ session: undefined });
  }, [params.session, current?.id, setParams]);
  const asked = params.session && rows.find(({ id }) => id.startsWith(params.session ?? ""));
  return asked || (current ?? recentFirst(rows)[0]);
}

/** Stands in for a panel about one chat until that chat's items are read. */
export function ForSession({ params, what, children }: Props) {
  const { loaded, error } = useTable(sessions);
  const session = useFollowedSession(params);
  if (!loaded) return <Loading what={what} error={error} />;
  if (session) {
    return (
      <WithItems key={session.id} session={session} what={what}>
        {children}
      </WithItems>
    );
  }
  return (
    <Empty icon={MessageSquare} title="No chat yet">
      <p>Start one, and Truss shows {what} here.</p>
    </Empty>
  );
}

function WithItems({ session, what, children }: Omit<Props, "params"> & { session: Session }) {
  const { items, error } = useBriefItems(session.id);
  return items ? <div className="tool">{children(session, items)}</div> : <Loading what={what} error={error} />;
}
