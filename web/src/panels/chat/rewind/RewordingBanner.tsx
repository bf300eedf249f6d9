import type { Turn } from "@proto/turn_pb";
import { useEffect } from "react";
import type { Outline } from "@/data/Transcript";
import { Button } from "@/ui/Button";
import { draftOf } from "../composer/draft";
import { useChat } from "../context";
import { moveToComposer, useRewinding } from "./rewording";

/** Leads back to an edit that is out of sight, and saves one whose prompt has left the chat. */
export function RewordingBanner({ outline, onShow }: { outline: Outline; onShow: (turn: Turn) => void }) {
  const { sessionId } = useChat();
  const draft = draftOf(sessionId);
  const rewording = draft.useStore((state) => state.rewording);
  const { turnId = "", text = "", changed } = rewording ?? {};
  const inView = useRewinding((state) => state.inView[turnId]);
  const sending = useRewinding((state) => state.sending.includes(turnId));
  const turn = outline.turns.find(({ id }) => id === turnId);

  const overtaken = !!rewording && !turn && !sending && outline.allTurnsRead && !outline.session?.rewinding;
  useEffect(() => {
    if (!overtaken) return;
    // Another tab sent it, or this one did and never heard the answer.
    const sent = outline.turns.some(({ prompt }) => prompt?.text.trim() === text.trim());
    if (sent) draft.setRewording(undefined);
    else moveToComposer(sessionId, "That prompt was rewound meanwhile. Your edit of it is in the composer.");
  }, [overtaken]);

  if (!turn || !changed || inView) return null;
  return (
    <p className="row muted chat-banner">
      You are editing the prompt of turn {turn.number}.
      <Button className="end" onClick={() => onShow(turn)}>
        Show it
      </Button>
    </p>
  );
}
