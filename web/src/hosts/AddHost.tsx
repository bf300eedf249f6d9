import { type Route, RouteKind } from "@proto/network_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { ShellCommand } from "@/ui/Copy";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, RadioCards, Select, textOf } from "@/ui/Field";
import { Dot, ErrorText } from "@/ui/Status";
import { Invited, Warnings } from "./Invited";
import { openAddress, ROUTE_NAMES, useNetwork, useTailscale } from "./network";

interface Guide {
  /** For when the hub's machine has no such address. */
  missing: string;
  command?: string;
  /** What the new host needs. */
  there: string;
}

const GUIDES: Partial<Record<RouteKind, Guide>> = {
  [RouteKind.PROXY]: {
    missing: "",
    there: "The host reaches the hub through your proxy, which must pass gRPC on too.",
  },
  [RouteKind.TAILSCALE]: {
    missing: "Install Tailscale from tailscale.com/download on both machines, and on each run:",
    command: "sudo tailscale up",
    there: "The host must be in the same tailnet. No port has to be forwarded.",
  },
  [RouteKind.DIRECT]: {
    missing: "The hub's machine is on no network just now.",
    there: "The host must reach this address, and any firewall must let it in at the hub's web and gRPC ports.",
  },
  [RouteKind.WIREGUARD]: {
    missing:
      "Give both machines a wg0.conf that names the other as a peer (wireguard.com/quickstart), and on each run:",
    command: "sudo wg-quick up wg0",
    there: "This address must be in the host's AllowedIPs.",
  },
  [RouteKind.NETBIRD]: {
    missing: "Install NetBird from netbird.io on both machines, and on each run:",
    command: "netbird up",
    there: "The host must be a peer in the same account, with a policy that lets it reach this machine.",
  },
  [RouteKind.ZEROTIER]: {
    missing:
      "Install ZeroTier from zerotier.com on both machines. Run this on each, then authorise both in the network:",
    command: "sudo zerotier-cli join NETWORK_ID",
    there: "The host must be an authorised member of the same network.",
  },
  [RouteKind.LOOPBACK]: {
    missing: "",
    there:
      "For another user of the hub's machine, a container on its network, or a host with an SSH tunnel to the hub's web and gRPC ports. Nothing more is opened.",
  },
};
const PLAINTEXT =
  "TLS is off. On this network, whoever can read the traffic can take the host's token. Turn it on in Settings, under Hosts.";

export const labelsOf = (form: FormData) => textOf(form, "labels").split(/[\s,]+/);

export default function AddHost() {
  const { value: network, error } = useNetwork();
  const tailnet = useTailscale().value;
  const [choice, setChoice] = useState<RouteKind>();
  const [picked, setPicked] = useState("");
  const routesOf = (kind: RouteKind) => network?.routes.filter((route) => route.kind === kind) ?? [];
  const kinds = [
    RouteKind.PROXY,
    RouteKind.TAILSCALE,
    RouteKind.DIRECT,
    RouteKind.WIREGUARD,
    RouteKind.NETBIRD,
    RouteKind.ZEROTIER,
    RouteKind.LOOPBACK,
  ].filter((kind) => kind !== RouteKind.PROXY || routesOf(kind).length > 0);
  const found = kinds.filter((kind) => kind !== RouteKind.LOOPBACK && routesOf(kind).length > 0);
  const kind = choice ?? found.toSorted((a, b) => a - b)[0] ?? RouteKind.TAILSCALE;
  const routes = routesOf(kind);
  const route: Route | undefined = routes.find((route) => route.address === picked) ?? routes[0];
  const guide = GUIDES[kind];

  async function invite(form: FormData) {
    if (!route) return;
    await openAddress(route.address);
    const address = textOf(form, "outside") || route.address;
    const { host, invitation } = await hub.hosts.addHost({
      name: textOf(form, "name"),
      labels: labelsOf(form),
      address,
    });
    if (!host || !invitation) return;
    if (kind === RouteKind.LOOPBACK) invitation.warnings = []; // that no other machine can use it, as was asked
    showDialog(<Invited hostId={host.id} name={host.name} invitation={invitation} />);
  }

  const cards = kinds.map((each) => ({
    value: String(each),
    content: (
      <>
        <span className="truncate">{ROUTE_NAMES[each]}</span>
        {routesOf(each).length > 0 && <Dot tone="green" label="Found" />}
      </>
    ),
  }));
  return (
    <FormDialog
      title="Add a host"
      description="Its node dials this hub, so it needs no open port."
      action="Make the line"
      wide
      disabled={!route}
      onSubmit={invite}
    >
      <FieldRow>
        <Field label="Name">
          <Input name="name" required placeholder="rack1" />
        </Field>
        <Field label="Labels">
          <Input name="labels" placeholder="gpu, eu" />
        </Field>
      </FieldRow>
      <RadioCards
        legend="How it reaches the hub"
        value={String(kind)}
        cards={cards}
        onChange={(value) => setChoice(Number(value))}
      />
      <ErrorText>{error}</ErrorText>
      {route ? (
        <>
          <FieldRow>
            <Field
              label="The hub's address"
              hint={!route.open && `The hub starts listening there${network?.settings?.insecure ? "" : ", with TLS"}.`}
            >
              <Select
                value={route.address}
                onChange={setPicked}
                choices={routes.map(({ address, interface: on }) => ({
                  value: address,
                  name: on && `${address} (${on})`,
                }))}
              />
            </Field>
            {kind === RouteKind.DIRECT && (
              <Field label="Or a name or address that leads to it">
                <Input name="outside" placeholder="As through a router" />
              </Field>
            )}
          </FieldRow>
          <p className="small muted">{guide?.there}</p>
          {kind === RouteKind.DIRECT && network?.settings?.insecure && <Warnings sentences={[PLAINTEXT]} />}
        </>
      ) : (
        network && (
          <div className="stack">
            <p className="muted">
              {kind === RouteKind.TAILSCALE && tailnet?.installed
                ? "Tailscale is installed here, but has no address. On both machines, run:"
                : guide?.missing}
            </p>
            {guide?.command && <ShellCommand>{guide.command}</ShellCommand>}
            <p className="small faint">
              Its address appears here as soon as it is up. Under an unusual interface name, look in Direct IP.
            </p>
          </div>
        )
      )}
    </FormDialog>
  );
}
