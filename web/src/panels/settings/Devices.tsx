import { Role, type Token } from "@proto/token_pb";
import { Eye, Link, MonitorSmartphone } from "lucide-react";
import { useState } from "react";
import { forgetDevice, useDevice } from "@/api/device";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useRequest } from "@/data/useRequest";
import { Pairing } from "@/hosts/Pairing";
import { dateTime } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Dialog, FormDialog, showDialog } from "@/ui/Dialog";
import { RadioCards } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText, Loading } from "@/ui/Status";

const ROLES = new Map([
  [Role.OPERATOR, "Full control"],
  [Role.VIEWER, "Read only"],
]);

function SignInLink() {
  const [role, setRole] = useState(Role.OPERATOR);
  const { value, error, reload } = useRequest(String(role), () => hub.tokens.createLoginCode({ role, remote: true }));
  return (
    <Dialog
      title="Sign in another device"
      description="Scan the code, or open the link there. It works once, for ten minutes."
      wide
    >
      <RadioCards
        legend="What it may do"
        value={String(role)}
        cards={[...ROLES].map(([role, content]) => ({ value: String(role), content }))}
        onChange={(role) => setRole(Number(role))}
      />
      <ErrorText>{error}</ErrorText>
      {value && <Pairing link={value} onOpened={reload} />}
    </Dialog>
  );
}

function revoke({ id: tokenId, name }: Token, own: boolean, done: () => void): void {
  async function submit() {
    await hub.tokens.revokeToken({ tokenId });
    if (own) forgetDevice();
    else done();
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

export function Devices() {
  const ownId = useDevice((device) => device.tokenId);
  const { value, error, loading, reload } = useRequest("tokens", (signal) =>
    allPages((page) => hub.tokens.listTokens(page, { signal })),
  );
  const devices = value?.flatMap((page) => page.tokens).filter((token) => ROLES.has(token.role));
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
      {loading && <Loading what="devices" />}
      <ErrorText>{error}</ErrorText>
      {devices && (
        <List label="Devices">
          {devices.map((token) => {
            const own = token.id === ownId;
            return (
              <ListRow
                key={token.id}
                icon={token.role === Role.VIEWER ? <Eye /> : <MonitorSmartphone />}
                title={own ? `${token.name} (this browser)` : token.name}
                detail={`${ROLES.get(token.role)} · since ${dateTime(token.createTime)}`}
                actions={<Button onClick={() => revoke(token, own, reload)}>{own ? "Sign out" : "Revoke"}</Button>}
              />
            );
          })}
        </List>
      )}
    </Section>
  );
}
