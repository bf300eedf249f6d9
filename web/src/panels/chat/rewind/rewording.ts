/** Beginning and leaving the edit of an earlier prompt. A chat has one at a time, and what was typed is never lost. */

import type { Turn } from "@proto/turn_pb";
import { create } from "zustand";
import { wholeText } from "@/data/useBody";
import { reportFailure, toast } from "@/ui/Toasts";
import { draftOf } from "../composer/draft";

/** This tab's part, by turn: its form is to take the focus, is on screen, or has been sent. */
export const useRewinding = create(() => ({
  wanted: "",
  inView: {} as Partial<Record<string, boolean>>,
  sending: [] as string[],
}));

export const rewordingOf = (sessionId: string) => draftOf(sessionId).useStore.getState().rewording;

/** Opens the form under a prompt. `again` leaves the prompt as it is. */
export function reword(turn: Turn, again: boolean): void {
  async function begin() {
    const text = again ? "" : await wholeText(turn.sessionId, turn.prompt);
    const open = rewordingOf(turn.sessionId);
    useRewinding.setState({ wanted: turn.id });
    if (open?.turnId === turn.id && open.again === again) return;
    moveToComposer(turn.sessionId, "Your edit of the other prompt is in the composer.");
    draftOf(turn.sessionId).setRewording({ turnId: turn.id, again, text, attachments: turn.attachments });
  }
  reportFailure(begin());
}

/** Closes the form, and says `why` if that leaves something in the composer. */
export function moveToComposer(sessionId: string, why: string): void {
  const rewording = rewordingOf(sessionId);
  draftOf(sessionId).setRewording(undefined);
  if (!rewording?.changed || !(rewording.text.trim() || rewording.attachments.length)) return;
  draftOf(sessionId).takeBack(rewording);
  toast(why);
}

export function dropRewording(sessionId: string): void {
  const rewording = rewordingOf(sessionId);
  draftOf(sessionId).setRewording(undefined);
  if (!rewording?.changed) return;
  toast("Your edit was dropped.", () => {
    moveToComposer(sessionId, "Your edit of the other prompt is in the composer.");
    useRewinding.setState({ wanted: rewording.turnId });
    draftOf(sessionId).setRewording(rewording);
  });
}

const rewound = new EventTarget();

/** This tab has rewound the chat, or returned it. */
export const sayRewound = (sessionId: string) => rewound.dispatchEvent(new Event(sessionId));

/** Gives the function that stops listening. */
export function onRewound(sessionId: string, listener: () => void): () => void {
  rewound.addEventListener(sessionId, listener);
  return () => rewound.removeEventListener(sessionId, listener);
}
