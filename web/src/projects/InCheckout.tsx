import { ChevronDown, FolderOpen, MessageSquare } from "lucide-react";
import { Fragment, type ReactNode, useEffect } from "react";
import { hosts, projects, sessions, useTable } from "@/data/tables";
import { shortPath } from "@/lib/format";
import { nameOf } from "@/lib/paths";
import { useCurrentSession } from "@/shell/current";
import { usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Button } from "@/ui/Button";
import { Menu, MenuItem, MenuLabel } from "@/ui/Menu";
import { Empty, Loading } from "@/ui/Status";
import { type Checkout, checkoutOf, keyOf, knownCheckout, recentFirst, type Whereabouts } from "./checkout";
import { OnHost, Unread } from "./states";
import { useLive } from "./useLive";

interface Props {
  /** `host` and `root` hold it to one folder. Without them it follows the current chat. With `fixed`, no other is offered. */
  params: Params;
  what: string;
  /** `picker` names the checkout and offers the others. */
  children: (checkout: Checkout, picker: ReactNode) => ReactNode;
}

/** Works out which checkout a panel is about, and stands in for the panel until that can be read. */
export function InCheckout({ params, what, children }: Props) {
  const { setParams } = usePanel();
  const { rows, loaded, error } = useTable(sessions);
  const current = useCurrentSession();
  const pinned = params.host && params.root ? { hostId: params.host, folder: params.root } : undefined;
  const where = pinned ?? current ?? recentFirst(rows)[0];

  // Being opened for a chat makes that the current one. Left in the params, it would do so at every click here.
  useEffect(() => {
    if (params.session && params.session === current?.id) {
      setParams({ session: undefined, host: undefined, root: undefined });
    }
  }, [params.session, current?.id, setParams]);

  const key = where ? `${where.hostId}:${where.folder}` : null;
  const live = useLive(where?.hostId ?? "", key, (signal) => checkoutOf(where as Whereabouts, signal), { once: true });
  if (!loaded) return <Loading what={what} error={error} />;
  if (!where) {
    return (
      <Empty icon={FolderOpen} title="No project yet">
        <p>Start a chat in a folder, and Truss shows {what} here.</p>
      </Empty>
    );
  }
  const checkout = live.value ?? knownCheckout(where);
  const name = nameOf(checkout?.root ?? where.folder) || "/";
  const picker = params.fixed ? (
    <b className="truncate tool-picker">{name}</b>
  ) : (
    <Picker name={name} pinned={!!pinned} />
  );
  return (
    <div className="tool">
      <div className="row tool-bar tool-bar-spare">{picker}</div>
      <OnHost hostId={where.hostId} what={what}>
        {checkout ? (
          <Fragment key={keyOf(checkout)}>{children(checkout, picker)}</Fragment>
        ) : (
          <Unread what={what} live={live} />
        )}
      </OnHost>
    </div>
  );
}

function Picker({ name, pinned }: { name: string; pinned: boolean }) {
  const { setParams } = usePanel();
  const machines = useTable(hosts).rows;
  return (
    <Menu
      trigger={
        <Button variant="quiet" className="tool-picker" aria-label={`Project: ${name}`}>
          <b className="truncate">{name}</b>
          <ChevronDown />
        </Button>
      }
    >
      {pinned && (
        <MenuItem icon={MessageSquare} onSelect={() => setParams({ host: undefined, root: undefined })}>
          Follow the current chat
        </MenuItem>
      )}
      <MenuLabel>Stay on one project</MenuLabel>
      {useTable(projects).rows.flatMap((project) =>
        project.checkouts.map(({ hostId, path }) => {
          const host = machines.find(({ id }) => id === hostId);
          return (
            <MenuItem key={hostId + path} icon={FolderOpen} onSelect={() => setParams({ host: hostId, root: path })}>
              <span className="truncate">
                {project.name}
                <small className="truncate">
                  {host?.name} · {shortPath(path, { home: host?.homeFolder })}
                </small>
              </span>
            </MenuItem>
          );
        }),
      )}
    </Menu>
  );
}
