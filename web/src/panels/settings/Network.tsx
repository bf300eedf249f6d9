import { RouteKind } from "@proto/network_pb";
import { AppWindow, Globe, Lock, Network as NetworkIcon, Waypoints } from "lucide-react";
import { Warnings } from "@/hosts/Invited";
import { network, ROUTE_NAMES, useNetwork, useTailscale } from "@/hosts/network";
import { touched } from "@/lib/edits";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, Input, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText, Loading } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";

type Change = Parameters<typeof network.updateNetwork>[0];

const PLAINTEXT = "Tokens and prompts cross the network as they are. That is safe only where it is encrypted already.";
const REJOIN = "Hosts that joined at these addresses need a new join code afterwards.";

export function Network() {
  const { value, error, reload } = useNetwork();
  const tailscale = useTailscale();
  const change = useMutation();
  if (!value?.settings) return <Loading what="the network" error={error} />;
  const { settings, routes, fingerprint, previewPort, previewProblem } = value;
  const save = (fields: Change) => network.updateNetwork(fields).then(reload);
  const own = routes.filter(
    ({ kind, address, interface: name }) => kind !== RouteKind.LOOPBACK && (name || settings.listen.includes(address)),
  );
  const listenAt = async (address: string, on: boolean) => {
    const { listen = [] } = (await network.getNetwork({})).network?.settings ?? {}; // what is shown may be behind
    const others = (listen.includes("all") ? own.map((route) => route.address) : listen).filter(
      (each) => each !== address,
    );
    return save({ listen: { values: on ? [...others, address] : others } });
  };
  const toggle = (label: string, checked: boolean, work: (on: boolean) => Promise<unknown>, disabled = false) => (
    <input
      type="checkbox"
      role="switch"
      aria-label={label}
      aria-checked={checked}
      checked={checked}
      disabled={disabled || change.busy}
      onChange={() => change.run(() => work(!checked))}
    />
  );
  const askAboutTls = async (on: boolean) =>
    showDialog(
      <FormDialog
        title={`Turn TLS ${on ? "on" : "off"}?`}
        description={on ? REJOIN : `${PLAINTEXT} ${REJOIN}`}
        action={on ? "Turn on" : "Turn off"}
        danger={!on}
        onSubmit={() => save({ insecure: !on })}
      />,
    );
  const askAboutProxy = () =>
    showDialog(
      <FormDialog
        title="Reverse proxy"
        description="Join codes and sign-in links then lead through it."
        action="Save"
        onSubmit={(form) =>
          save(touched(settings, { publicUrl: textOf(form, "web"), publicGrpcUrl: textOf(form, "grpc") }))
        }
      >
        <Field label="Its URL" hint="Empty for none.">
          <Input name="web" defaultValue={settings.publicUrl} placeholder="https://truss.example.com" />
        </Field>
        <Field label="Its URL for gRPC, if that is another">
          <Input name="grpc" defaultValue={settings.publicGrpcUrl} />
        </Field>
      </FormDialog>,
    );
  const askAboutPreviews = () =>
    showDialog(
      <FormDialog
        title="Previews' addresses"
        description="Each preview has an origin of its own. Pages that are open need a reload after a change."
        action="Save"
        onSubmit={(form) =>
          save(touched(settings, { previewUrl: textOf(form, "url"), previewPorts: textOf(form, "ports") }))
        }
      >
        <Field
          label="Behind a reverse proxy"
          hint={`A wildcard name, which the proxy passes on to port ${previewPort}.`}
        >
          <Input name="url" defaultValue={settings.previewUrl} placeholder="https://*.preview.example.com" />
        </Field>
        <Field label="At an address" hint="Each gets one of these ports, which a firewall must let through.">
          <Input name="ports" defaultValue={settings.previewPorts} placeholder="14100-14999" />
        </Field>
      </FormDialog>,
    );
  const served = Boolean(settings.tailscaleUrl);
  const obstacle = tailscale.error || tailscale.value?.problem;
  return (
    <Section title="Network" description="Where other machines reach the hub. It always answers on this one.">
      <ErrorText>{change.error}</ErrorText>
      <List label="Network">
        {own.map(({ address, kind, interface: name, open, webUrl }) => (
          <ListRow
            key={address}
            icon={<NetworkIcon />}
            title={address}
            detail={[ROUTE_NAMES[kind], name, open ? webUrl : "not listening"].filter(Boolean).join(" · ")}
            actions={toggle(`Listen at ${address}`, open, (on) => listenAt(address, on))}
          />
        ))}
        <ListRow
          icon={<Lock />}
          title="TLS at those addresses"
          detail={fingerprint && `SHA-256 ${fingerprint}`}
          actions={toggle("TLS", !settings.insecure, askAboutTls)}
        >
          {settings.insecure && <Warnings sentences={[PLAINTEXT]} />}
        </ListRow>
        <ListRow
          icon={<Waypoints />}
          title="tailscale serve"
          detail={
            settings.tailscaleUrl ||
            obstacle?.replaceAll("`", "") ||
            "Offers this page to your tailnet, with a certificate that phones trust."
          }
          actions={toggle(
            "tailscale serve",
            served,
            (on) => save({ tailscaleServe: on }),
            !served && (tailscale.loading || Boolean(obstacle)),
          )}
        />
        <ListRow
          icon={<Globe />}
          title="Reverse proxy"
          detail={settings.publicUrl || "None"}
          actions={<Button onClick={askAboutProxy}>Set…</Button>}
        />
        <ListRow
          icon={<AppWindow />}
          title="Previews"
          detail={routes.flatMap((route) => (route.open && route.previewUrl) || []).join(" · ")}
          actions={<Button onClick={askAboutPreviews}>Change…</Button>}
        >
          {previewProblem && <Warnings sentences={[previewProblem]} />}
        </ListRow>
      </List>
    </Section>
  );
}
