import { Role } from "@proto/token_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { Dialog, FormDialog, showDialog } from "@/ui/Dialog";
import { RadioCards } from "@/ui/Field";
import { Pairing } from "./Pairing";

export const ROLE_NAMES = new Map([
  [Role.OPERATOR, "Full control"],
  [Role.VIEWER, "Read only"],
]);

async function makeLink(role: Role): Promise<void> {
  const link = await hub.tokens.createLoginCode({ role, remote: true });
  showDialog(
    <Dialog
      title={`Sign in another device: ${ROLE_NAMES.get(role)?.toLowerCase()}`}
      description="Open the link there, or paste it into the installed app. It works once, for ten minutes."
      wide
    >
      <Pairing link={link} onOpened={() => makeLink(role)} />
    </Dialog>,
  );
}

/** No code exists until its role is chosen, so none is on screen that gives more than was meant. */
export function SignInLink() {
  const [role, setRole] = useState<Role>();
  return (
    <FormDialog
      title="Sign in another device"
      action="Make the link"
      disabled={!role}
      onSubmit={async () => role && makeLink(role)}
    >
      <RadioCards
        legend="What it may do"
        value={String(role)}
        cards={[...ROLE_NAMES].map(([role, content]) => ({ value: String(role), content }))}
        onChange={(role) => setRole(Number(role))}
      />
    </FormDialog>
  );
}
