import type { GetLastCommitResponse } from "@proto/git_pb";
import { Check } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { matchesShortcut, shortcutLabel } from "@/lib/keys";
import { stored } from "@/lib/stored";
import { type Checkout, keyOf } from "@/projects/checkout";
import { useCommands } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import { useMutation } from "@/ui/useMutation";
import { orAsk } from "./anyway";

const SHORTCUT = "Mod+Enter";

const useDrafts = stored<Partial<Record<string, string>>>("commit-messages", {});

interface Props {
  checkout: Checkout;
  staged: number;
  head: string;
  operation: string;
  /** The message that git has ready. */
  prepared: string;
}

export function CommitBox({ checkout, staged, head, operation, prepared }: Props) {
  const [last, setLast] = useState<GetLastCommitResponse>();
  const amended = last?.id === head ? last : undefined;
  // An amendment and a merge each have a message of their own, so that neither replaces one that was being written.
  const key = [keyOf(checkout), amended ? `amend ${head}` : prepared].filter(Boolean).join(" ");
  const offered = amended?.message ?? prepared;
  const message = useDrafts((drafts) => drafts[key] ?? offered);
  const setMessage = (text: string) => useDrafts.setState({ [key]: text === offered ? undefined : text });
  const { busy, error, run } = useMutation();
  const empty = staged === 0 && operation !== "merge" && !amended;
  const lacking = empty ? "Stage a file first" : message.trim() ? "" : "Write a message first";
  const ready = !lacking && !busy;
  const verb = amended ? "Amend" : "Commit";

  const commit = () =>
    run(() =>
      orAsk("CONFLICT_MARKERS", verb, async (allowMarkers) => {
        const { commit } = await hub.git.createCommit({ ...checkout, message, amend: amended?.id, allowMarkers });
        setMessage(offered);
        setLast(undefined);
        toast(`${amended ? "Amended" : "Committed"} ${commit?.id.slice(0, 7)}: ${commit?.subject}`);
      }),
    );
  const toggleAmend = () => run(async () => setLast(amended ? undefined : await hub.git.getLastCommit(checkout)));
  const title = amended ? "Amend the last commit" : "Commit what is staged";
  useCommands(ready ? [{ title, group: "Git", icon: Check, run: commit }] : []);

  return (
    <div className="git-commit">
      <TextArea
        rows={1}
        spellCheck
        aria-label="Commit message"
        placeholder="Commit message"
        value={message}
        readOnly={busy}
        onChange={(event) => setMessage(event.target.value)}
        onKeyDown={(event) => {
          if (event.nativeEvent.isComposing || !matchesShortcut(SHORTCUT, event.nativeEvent)) return;
          event.preventDefault();
          if (ready) void commit();
        }}
      />
      <Button
        variant="primary"
        busy={busy}
        disabled={!ready}
        title={lacking || shortcutLabel(SHORTCUT)}
        onClick={commit}
      >
        {verb}
        {staged > 0 && ` ${amended ? "with " : ""}${plural(staged, "file")}`}
      </Button>
      {head && operation !== "merge" && (
        <label className="row small muted">
          <input type="checkbox" checked={!!amended} onChange={toggleAmend} />
          Amend the last commit
        </label>
      )}
      {amended?.pushedTo && (
        <p className="small orange">That commit is on {amended.pushedTo} already, so the next push must be forced.</p>
      )}
      <ErrorText>{error}</ErrorText>
    </div>
  );
}
