import type { Session } from "@proto/session_pb";
import { TurnState } from "@proto/turn_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useRequest } from "@/data/useRequest";
import { HarnessChoice, ModelField, useHarnessChoice } from "@/harnesses/choosing";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { openChat } from "./open";
import { titleOf } from "./status";

const NO_PLACE_TO_FORK = [TurnState.QUEUED, TurnState.SENT, TurnState.RUNNING, TurnState.JOINED];
const FOLDERS = [
  { value: "worktree", name: "That turn’s, in a new worktree" },
  { value: "same", name: "Today’s, in the same folder" },
];

export default function ForkChat({ session, atTurn }: { session: Session; atTurn: number }) {
  const sessionId = session.id;
  const [harness, setHarness] = useHarnessChoice(session.hostId, session.harness);
  const [turn, setTurn] = useState(String(atTurn));
  const [folder, setFolder] = useState("worktree");
  const { value: pages = [] } = useRequest(sessionId, (signal) =>
    allPages((page) => hub.turns.listTurns({ sessionId, ...page }, { signal })),
  );
  const finished = pages
    .flatMap((page) => page.turns)
    .filter(
      ({ state, startTime }) => !NO_PLACE_TO_FORK.includes(state) && (startTime || state !== TurnState.CANCELLED),
    );
  const turns = finished.map(({ number, prompt }) => ({
    value: String(number),
    name: `${number}. ${prompt?.text.slice(0, 60) ?? ""}`,
  }));
  const leavesOutTurns =
    session.activeTurnId !== "" || (turn !== "0" && finished.some(({ number }) => number > Number(turn)));
  const same = harness?.name === session.harness;

  async function fork(form: FormData) {
    const { session: forked } = await hub.sessions.forkSession({
      sessionId,
      harness: harness?.name,
      atTurn: Number(turn),
      model: textOf(form, "model"),
      title: textOf(form, "title"),
      sameFolder: folder === "same",
    });
    if (forked) openChat(forked.id);
  }

  return (
    <FormDialog
      title={`Fork “${titleOf(session)}”`}
      description={`A new chat goes on from this one${leavesOutTurns ? "" : ", in the same folder"}. This one stays as it is.`}
      action="Fork"
      wide
      disabled={!harness}
      onSubmit={fork}
    >
      <HarnessChoice hostId={session.hostId} value={harness} onChange={setHarness} />
      <FieldRow>
        <Field label="Keep up to">
          <Select
            value={turn}
            onChange={setTurn}
            choices={[{ value: "0", name: "The last finished turn" }, ...turns]}
          />
        </Field>
        {harness && <ModelField key={harness.id} harness={harness} unset={same ? "The same" : undefined} />}
      </FieldRow>
      <FieldRow>
        <Field label="Title">
          <Input name="title" placeholder={`${titleOf(session)} (fork)`} maxLength={200} />
        </Field>
        {leavesOutTurns && (
          <Field label="Files">
            <Select value={folder} onChange={setFolder} choices={FOLDERS} />
          </Field>
        )}
      </FieldRow>
      <p className="small muted">
        Unless the harness can copy its own conversation, your first prompt carries a handoff of the transcript. The new
        chat shows that text before anything is sent.
      </p>
    </FormDialog>
  );
}
