import { OpeningKind, type ReachedHost } from "@proto/sandbox_pb";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { revealed } from "@/text/invisible";
import { Button } from "@/ui/Button";
import { List, ListRow } from "@/ui/List";
import { Dot } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { useOpenings } from "./GrantedOpenings";
import { type Holder, ownScope } from "./holder";

function AllowHost({ address: target, holder }: { address: string; holder: Holder }) {
  const kind = OpeningKind.HOST;
  const granted = useOpenings(holder).rows.some(({ opening }) => opening?.kind === kind && opening.target === target);
  const allow = () => hub.grants.createGrant({ grant: { ...ownScope(holder), opening: { kind, target } } });
  if (granted) return <span className="small muted">Allowed from now on</span>;
  return <Button onClick={() => reportFailure(allow())}>Allow</Button>;
}

/** Where a chat has tried to connect, and how each last went. */
export function ReachedHosts({ reached, holder }: { reached: ReachedHost[]; holder: Holder }) {
  const operator = useIsOperator();
  return (
    <section className="stack">
      <h3>Hosts</h3>
      {reached.length === 0 ? (
        <p className="muted">It has tried to reach none yet.</p>
      ) : (
        <List label="Hosts that it tried to reach">
          {reached.map(({ address, allowed }) => (
            <ListRow
              key={address}
              icon={<Dot tone={allowed ? "green" : "red"} />}
              title={<code className="verbatim">{revealed(address)}</code>}
              detail={allowed ? "Reached" : "Denied"}
              actions={operator && !allowed && <AllowHost address={address} holder={holder} />}
            />
          ))}
        </List>
      )}
    </section>
  );
}
