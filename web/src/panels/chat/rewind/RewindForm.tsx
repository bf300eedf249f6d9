import type { Attachment } from "@proto/common_pb";
import type { GetRewindPlanResponse } from "@proto/rewind_pb";
import type { Turn } from "@proto/turn_pb";
import { type DragEvent, type FormEvent, useEffect, useRef, useState } from "react";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { changingFiles } from "@/projects/useLive";
import { Button } from "@/ui/Button";
import { textOf } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { draftOf, type Rewording } from "../composer/draft";
import { useUploads } from "../composer/useUploads";
import { passFocusOn } from "../focus";
import { Plan, usePlan } from "./Plan";
import { dropRewording, rewordingOf, sayRewound, useRewinding } from "./rewording";
import { WhoAnswers } from "./WhoAnswers";
import { Words } from "./Words";

/** The prompt to send, as its difference from the turn's own. None, if it has been emptied. */
function promptOf(turn: Turn, { again, text, attachments }: Rewording) {
  if (again) return {};
  if (!text.trim() && attachments.length === 0) return undefined;
  const isIn = (all: Attachment[], { digest }: Attachment) => all.some((each) => each.digest === digest);
  return {
    text,
    attachments: attachments.filter((each) => !isIn(turn.attachments, each)),
    droppedAttachments: turn.attachments.filter((each) => !isIn(attachments, each)).map(({ digest }) => digest),
  };
}

function describe({ turnCount, native }: GetRewindPlanResponse, working: boolean, handedOver: boolean): string {
  const turns = turnCount > 1 ? `This turn and ${plural(turnCount - 1, "later one")} are` : "This turn is";
  const sentences = [
    working && "The turn at work is stopped.",
    `${turns} set aside, to read or return to.`,
    (handedOver || !native) && "The agent gets what came before as a transcript.",
  ];
  return sentences.filter(Boolean).join(" ");
}

/** Stands in a prompt's place while it is edited, or under it before it is tried again. */
export default function RewindForm({ turn, rewording }: { turn: Turn; rewording: Rewording }) {
  const { id: turnId, sessionId } = turn;
  const { again } = rewording;
  const form = useRef<HTMLFormElement>(null);
  const { busy, error, run } = useMutation();
  const planning = usePlan(sessionId, { point: { turnId } }, busy);
  const { session } = planning;
  const [chosenHarness, setHarness] = useState("");
  const harness = chosenHarness === session?.harness ? "" : chosenHarness;
  const uploads = useUploads(sessionId, attach);
  const prompt = promptOf(turn, rewording);
  const sendable = planning.ready && uploads.pending.length === 0 && !session?.rewinding;

  const wanted = useRewinding((state) => state.wanted === turnId);
  useEffect(() => {
    if (!wanted) return;
    useRewinding.setState({ wanted: "" });
    const field = form.current?.querySelector("textarea");
    (field ?? form.current)?.focus();
    field?.setSelectionRange(field.value.length, field.value.length);
  }, [wanted]);
  // It grows by its plan, which may push its buttons out of sight.
  useEffect(() => {
    if (!form.current?.matches(":focus-within")) return;
    const frame = requestAnimationFrame(() => form.current?.scrollIntoView({ block: "nearest" }));
    return () => cancelAnimationFrame(frame);
  }, [!planning.plan, error]);

  function change(made: Partial<Rewording>) {
    draftOf(sessionId).setRewording({ ...rewording, ...made, changed: true });
  }
  /** An upload may outlast the edit. */
  function attach(attachment: Attachment) {
    const now = rewordingOf(sessionId);
    if (now?.turnId !== turnId || now.again) return draftOf(sessionId).attach(attachment);
    draftOf(sessionId).setRewording({ ...now, attachments: [...now.attachments, attachment], changed: true });
  }
  function cancel() {
    const row = form.current?.closest(".chat-prompt");
    dropRewording(sessionId);
    requestAnimationFrame(() => row?.querySelector<HTMLElement>(".chat-prompt-bar > button")?.focus());
  }
  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    if (!sendable) return;
    const model = textOf(new FormData(event.currentTarget), "model");
    const request = { sessionId, point: { turnId }, prompt, files: planning.files, harness, model };
    // The form is gone before the answer comes.
    const chat = event.currentTarget.closest(".chat");
    void run(async () => {
      useRewinding.setState(({ sending }) => ({ sending: [...sending, turnId] }));
      try {
        await changingFiles(hub.rewinds.rewindSession(request));
        if (rewordingOf(sessionId)?.turnId === turnId) draftOf(sessionId).setRewording(undefined);
        sayRewound(sessionId);
        if (document.activeElement === document.body) passFocusOn(chat);
      } finally {
        useRewinding.setState(({ sending }) => ({ sending: sending.filter((each) => each !== turnId) }));
      }
    });
  }
  function onDrop(event: DragEvent) {
    if (again || busy || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    void uploads.add([...event.dataTransfer.files]);
  }

  return (
    <form
      ref={form}
      className="box stack rewind-form"
      aria-label={again ? "Try again" : "Edit and rewind"}
      tabIndex={-1}
      onSubmit={submit}
      onDrop={onDrop}
      onKeyDown={({ key, nativeEvent, target, currentTarget }) => {
        if (key === "Escape" && !nativeEvent.isComposing && !busy) cancel();
        if (key === "Enter" && target === currentTarget) currentTarget.requestSubmit();
      }}
    >
      {!again && <Words rewording={rewording} uploads={uploads} locked={busy} onChange={change} />}
      <fieldset className="stack" disabled={busy}>
        <Plan planning={planning}>{(plan) => describe(plan, !!session?.activeTurnId, !!harness)}</Plan>
        {session && <WhoAnswers session={session} startsOpen={again} harness={harness} onHarness={setHarness} />}
      </fieldset>
      <ErrorText>{error}</ErrorText>
      <div className="row rewind-buttons">
        <Button disabled={busy} onClick={cancel}>
          Cancel
        </Button>
        <Button type="submit" variant="primary" busy={busy} disabled={!sendable}>
          {again ? "Rewind and try again" : prompt ? "Rewind and send" : "Rewind"}
        </Button>
      </div>
    </form>
  );
}
