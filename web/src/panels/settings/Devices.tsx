import { Role, type Token } from "@proto/token_pb";
import { Eye, Link, MonitorSmartphone, Pencil } from "lucide-react";
import { forgetDevice, useDevice } from "@/api/device";
import { hub } from "@/api/hub";
import { tokens, useTable } from "@/data/tables";
import { ROLE_NAMES, SignInLink } from "@/hosts/SignInLink";
import { dateTime } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";
import { NameDialog } from "@/ui/NameDialog";
import { Section } from "@/ui/Page";
import { ErrorText, Loading } from "@/ui/Status";

function rename({ id: tokenId, name }: Token): void {
  const save = (name: string) => hub.tokens.renameToken({ tokenId, name });
  showDialog(<NameDialog title="Rename this device" name={name} onSave={save} />);
}

function revoke({ id: tokenId, name }: Token, own: boolean): void {
  async function submit() {
    await hub.tokens.revokeToken({ tokenId });
    if (own) forgetDevice();
  }
  showDialog(
    <FormDialog
      title={own ? "Sign out of this browser?" : `Revoke ${name}?`}
      description="It loses its access at once. Agents keep working."
      action={own ? "Sign out" : "Revoke"}
      danger
      onSubmit={submit}
    />,
  );
}

function Device({ token }: { token: Token }) {
  const own = useDevice((device) => device.tokenId === token.id);
  const use = token.useTime ? `last used ${dateTime(token.useTime)}` : "no use on record";
  return (
    <ListRow
      icon={token.role === Role.VIEWER ? <Eye /> : <MonitorSmartphone />}
      title={own ? `${token.name} (this browser)` : token.name}
      detail={`${ROLE_NAMES.get(token.role)} · ${use} · since ${dateTime(token.createTime)}`}
      actions={
        <>
          <IconButton icon={Pencil} label={`Rename ${token.name}`} onClick={() => rename(token)} />
          <Button onClick={() => revoke(token, own)}>{own ? "Sign out" : "Revoke"}</Button>
        </>
      }
    />
  );
}

export function Devices() {
  const { rows, loaded, error } = useTable(tokens);
  const devices = rows.filter((token) => ROLE_NAMES.has(token.role));
  return (
    <Section
      title="Signed-in devices"
      description="Every browser and program that holds a token of yours."
      actions={
        <Button icon={Link} onClick={() => showDialog(<SignInLink />)}>
          Sign in another device
        </Button>
      }
    >
      {!loaded && !error && <Loading what="devices" />}
      <ErrorText>{error}</ErrorText>
      {loaded && (
        <List label="Devices">
          {devices.map((token) => (
            <Device key={token.id} token={token} />
          ))}
        </List>
      )}
    </Section>
  );
}
