import { useRequest } from "@/data/useRequest";
import { compare } from "@/diff/compare";
import { DiffView } from "@/diff/DiffView";
import { extensionOf, nameOf } from "@/projects/paths";
import { Button } from "@/ui/Button";
import { closeDialog, FormDialog } from "@/ui/Dialog";
import { ErrorText, Loading } from "@/ui/Status";
import { type FileAddress, readFile } from "./disk";

interface Props {
  file: FileAddress;
  mine: string;
  /** Given the digest of the version that was shown, so that a still newer one is refused in its turn. */
  onOverwrite: (digest: string) => Promise<void>;
  onDiscard: () => void;
}

export function Conflict({ file, mine, onOverwrite, onDiscard }: Props) {
  const { value, error, reload } = useRequest("disk", async (signal) => {
    const { facts, text = "" } = await readFile(file, signal);
    return { digest: facts.digest, hunks: await compare(text, mine) };
  });
  function discard() {
    onDiscard();
    closeDialog();
  }
  return (
    <FormDialog
      title={`${nameOf(file.path)} has changed on disk`}
      description="Nothing was saved. This is what saving yours would do to the version there now."
      className="editor-conflict"
      action="Overwrite with mine"
      danger
      disabled={!value}
      onSubmit={() => onOverwrite(value?.digest ?? "").finally(reload)}
    >
      <ErrorText>{error}</ErrorText>
      {!value && !error && <Loading what="the differences" />}
      {value && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div className="box" tabIndex={0}>
          <DiffView hunks={value.hunks} language={extensionOf(file.path)} />
        </div>
      )}
      <div>
        <Button onClick={discard}>Discard mine and take the disk's</Button>
      </div>
    </FormDialog>
  );
}
