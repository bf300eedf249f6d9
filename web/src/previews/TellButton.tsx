import type { Preview } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import { Check } from "lucide-react";
import { useState } from "react";
import { Button } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { NO_CHAT, type Said, tell } from "./telling";

interface Props {
  chat?: Session;
  preview: Preview;
  said: () => Said;
}

/** Sends once. Give it a new `key` when there is something new to say. */
export function TellButton({ chat, preview, said }: Props) {
  const { busy, error, run } = useMutation();
  const [sent, setSent] = useState(false);
  return (
    <>
      <Button
        icon={sent ? Check : undefined}
        busy={busy}
        disabled={!chat || sent}
        title={chat ? undefined : NO_CHAT}
        onClick={() => chat && run(() => tell(chat, preview, said()).then(() => setSent(true)))}
      >
        {sent ? "Sent" : "Have the agent fix it"}
      </Button>
      <ErrorText>{error}</ErrorText>
    </>
  );
}
