import { Check } from "lucide-react";
import { hub } from "@/api/hub";
import { useMutation } from "@/data/useMutation";
import { plural } from "@/lib/format";
import { matchesShortcut, shortcutLabel } from "@/lib/keys";
import { stored } from "@/lib/stored";
import { type Checkout, keyOf } from "@/projects/checkout";
import { changingFiles } from "@/projects/useLive";
import { useCommands } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { toast } from "@/ui/Toasts";

const SHORTCUT = "Mod+Enter";

const useDrafts = stored<Partial<Record<string, string>>>("commit-messages", {});

export function CommitBox({ checkout, staged, merging }: { checkout: Checkout; staged: number; merging: boolean }) {
  const key = keyOf(checkout);
  const message = useDrafts((drafts) => drafts[key] ?? "");
  const setMessage = (text: string) => useDrafts.setState({ [key]: text || undefined });
  const { busy, error, run } = useMutation();
  const lacking = staged === 0 && !merging ? "Stage a file first" : message.trim() ? "" : "Write a message first";
  const ready = !lacking && !busy;

  const commit = () =>
    run(async () => {
      const { commit } = await changingFiles(hub.git.createCommit({ ...checkout, message }));
      setMessage("");
      toast(`Committed ${commit?.id.slice(0, 7)}: ${commit?.subject}`);
    });
  useCommands(ready ? [{ title: "Commit what is staged", group: "Git", icon: Check, run: commit }] : []);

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
        Commit{staged > 0 && ` ${plural(staged, "file")}`}
      </Button>
      <ErrorText>{error}</ErrorText>
    </div>
  );
}
