import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  type AnswerApprovalRequestSchema,
  type Approval,
  ApprovalKind,
  Decision,
  GrantScope,
  OptionKind,
} from "@proto/approval_pb";
import { ChevronDown } from "lucide-react";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import { shortcutLabel } from "@/lib/keys";
import { isPermission } from "@/sessions/tools";
import { revealed } from "@/text/invisible";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { TextArea } from "@/ui/Field";
import { Menu, MenuItem, MenuLabel, MenuSeparator } from "@/ui/Menu";
import { ErrorText } from "@/ui/Status";
import { useEnter } from "@/ui/useEnter";
import { useMutation } from "@/ui/useMutation";
import { useChat } from "../context";
import { passFocusOn } from "../focus";
import { GrantDialog } from "./GrantDialog";
import { AlwaysInProject, canStand, HowLongItLasts, holdsConnection } from "./OpeningAnswers";
import { Questions, repliesIn } from "./Questions";

type Answer = Omit<MessageInitShape<typeof AnswerApprovalRequestSchema>, "$typeName">;

const DENYING = [OptionKind.DENY_ONCE, OptionKind.DENY_ALWAYS];

/** Every answer that the harness offers, in its order, and Truss's own: a grant, and a refusal with a note. */
export function AnswerForm({ approval, ready, next }: { approval: Approval; ready: boolean; next: boolean }) {
  const { options, questions, grantPatterns, kind } = approval;
  const form = useRef<HTMLFormElement>(null);
  const [note, setNote] = useState<string>();
  const { busy, error, run } = useMutation();

  function send(answer: Answer) {
    passFocusOn(form.current);
    return run(() => hub.approvals.answerApproval({ approvalId: approval.id, ...answer }));
  }
  const deny = (optionId = "") => send({ decision: Decision.DENY, optionId, note: note?.trim() });
  function allow(answer: Answer) {
    if (!form.current?.reportValidity()) return;
    void send({ decision: Decision.ALLOW, replies: repliesIn(form.current, questions), ...answer });
  }
  const enter = useEnter();

  const isQuestion = kind === ApprovalKind.QUESTION;
  const widens = kind === ApprovalKind.SANDBOX;
  const widensChat = widens && approval.sessionId !== "";
  const held = holdsConnection(approval);
  const agentHears = kind !== ApprovalKind.TRUST && (!widens || (widensChat && !held));
  const refuse = isQuestion ? "Decline" : "Deny";
  const allowing = options.filter((option) => !DENYING.includes(option.kind));
  const denying = options.filter((option) => DENYING.includes(option.kind));
  if (options.length === 0) {
    const label = questions.length > 0 ? "Answer" : isQuestion ? "Done" : "Allow";
    allowing.push({ $typeName: "truss_api.v1.ApprovalOption", id: "", label, kind: OptionKind.ALLOW_ONCE });
  }
  // Several ways to allow once are a choice, in which Truss has no favourite.
  const once = allowing.filter((option) => option.kind === OptionKind.ALLOW_ONCE);
  const usual = once.length === 1 ? once[0] : undefined;
  // A hand that is allowing one command after another must not open a secret or push a branch.
  const quick = next && usual && (isPermission(approval) || held) && note === undefined;

  return (
    <form
      ref={form}
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (usual && ready && !busy) allow({ optionId: usual.id });
      }}
    >
      <Questions questions={questions} />
      {note !== undefined && (
        <TextArea
          autoFocus
          rows={2}
          aria-label="Note for the agent"
          placeholder="Tell the agent why, or what to do instead"
          value={note}
          onChange={(event) => setNote(event.target.value)}
          onCompositionEnd={enter.onCompositionEnd}
          onKeyDown={(event) => {
            if (event.key === "Escape" && !enter.composing(event)) setNote(undefined);
            if (!enter.submits(event)) return;
            event.preventDefault();
            if (!busy) void deny();
          }}
        />
      )}
      <ErrorText>{error}</ErrorText>
      {note !== undefined ? (
        <fieldset className="row wrap approval-buttons" disabled={busy}>
          <Button variant="danger" busy={busy} onClick={() => deny()}>
            {refuse} and send the note
          </Button>
          <Button onClick={() => setNote(undefined)}>Back</Button>
        </fieldset>
      ) : (
        <fieldset className="row wrap approval-buttons" disabled={busy}>
          {allowing.map((option) =>
            option === usual ? (
              <Button
                key={option.id}
                type="submit"
                variant="primary"
                busy={busy}
                disabled={!ready}
                data-quick-answer={quick || undefined}
              >
                {option.label}
              </Button>
            ) : (
              <Button key={option.id} disabled={!ready} onClick={() => allow({ optionId: option.id })}>
                {option.label}
              </Button>
            ),
          )}
          {grantPatterns.length > 0 && (
            <GrantMenu approval={approval} disabled={!ready} onPick={(grantScope) => allow({ grantScope })} />
          )}
          {widensChat && canStand(approval) && (
            <AlwaysInProject disabled={!ready} onClick={() => allow({ grantScope: GrantScope.PROJECT })} />
          )}
          {denying.map((option) => (
            <Button key={option.id} onClick={() => deny(option.id)}>
              {option.label}
            </Button>
          ))}
          {!denying.some((option) => option.kind === OptionKind.DENY_ONCE) && (
            <Button onClick={() => deny()}>{refuse}</Button>
          )}
          {agentHears && (
            <Button onClick={() => setNote("")}>
              {kind === ApprovalKind.PLAN ? "Ask for changes" : `${refuse} with a note`}
            </Button>
          )}
          {quick && <kbd className="end">{shortcutLabel("Mod+Enter")}</kbd>}
        </fieldset>
      )}
      {widensChat && note === undefined && <HowLongItLasts approval={approval} />}
    </form>
  );
}

interface GrantMenuProps {
  approval: Approval;
  disabled: boolean;
  onPick: (scope: GrantScope) => void;
}

function GrantMenu({ approval, disabled, onPick }: GrantMenuProps) {
  const projectId = useChat().transcript.outline.session?.projectId ?? "";
  return (
    <Menu
      trigger={
        <Button disabled={disabled}>
          Always allow <ChevronDown />
        </Button>
      }
    >
      <MenuLabel>
        Allow this, and from now on:
        {approval.grantPatterns.map((pattern) => (
          <code key={pattern} className="verbatim approval-pattern">
            {revealed(pattern)}
          </code>
        ))}
      </MenuLabel>
      <MenuItem onSelect={() => onPick(GrantScope.SESSION)}>In this chat</MenuItem>
      <MenuItem onSelect={() => onPick(GrantScope.PROJECT)}>In every chat of this project</MenuItem>
      <MenuSeparator />
      <MenuItem onSelect={() => showDialog(<GrantDialog approval={approval} projectId={projectId} />)}>
        Change the pattern or set an expiry…
      </MenuItem>
    </Menu>
  );
}
