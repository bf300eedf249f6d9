import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { nameOf } from "@/lib/paths";
import { type EncodedFile, type OnDisk, readFile } from "@/projects/disk";
import { draftOf, setDraft } from "@/projects/drafts";
import { changingFiles } from "@/projects/useLive";
import { showDialog } from "@/ui/Dialog";
import { useMutation } from "@/ui/useMutation";
import { Conflict } from "./Conflict";
import { isClash, merge } from "./merging";

const MOST_TRIES = 5;

/** Saves a file's draft. What changed on disk meanwhile is merged into it first, and the person settles any clash. */
export function useSaving(file: EncodedFile, onSaved: (disk: OnDisk) => void) {
  const { busy, error, run } = useMutation();
  const name = nameOf(file.path);

  /** False if the file is no longer what the draft was made to. */
  async function write(): Promise<boolean> {
    const draft = draftOf(file);
    if (!draft) return true;
    const { text, baseDigest } = draft;
    try {
      const { facts } = await changingFiles(hub.files.writeFile({ ...file, text, baseDigest }));
      if (!facts) return true;
      onSaved({ facts, text, content: new Blob([text], { type: facts.mediaType }) });
      const typed = draftOf(file)?.text ?? text;
      setDraft(file, typed === text ? undefined : { text: typed, base: text, baseDigest: facts.digest });
      return true;
    } catch (error) {
      if (reasonOf(error) === "FILE_CHANGED") return false;
      throw error;
    }
  }

  /** Makes the draft one of changes to what the disk has now. False if that waits for the person. */
  async function catchUp(): Promise<boolean> {
    const disk = await readFile(file).catch((error) => {
      if (reasonOf(error) !== "NOT_FOUND") throw error;
    });
    const draft = draftOf(file);
    if (!draft) return true;
    if (!disk) {
      setDraft(file, { ...draft, baseDigest: "" });
      return true;
    }
    const base = disk.text;
    if (base === undefined) throw new Error(`Nothing was saved: ${name} on disk is no longer text in this encoding.`);
    const settle = (text: string) => setDraft(file, { text, base, baseDigest: disk.facts.digest });
    const parts = merge(draft.base, draft.text, base);
    if (!parts.some(isClash)) {
      settle(parts.join(""));
      return true;
    }
    function saveSettled(text: string) {
      // If another tab has typed on, the clashes are worked out again.
      if (draftOf(file)?.text === draft?.text) settle(text);
      save();
    }
    showDialog(<Conflict path={file.path} parts={parts} onSettled={saveSettled} />);
    return false;
  }

  function save(): void {
    void run(async () => {
      for (let tries = 0; tries < MOST_TRIES; tries++) {
        if ((await write()) || !(await catchUp())) return;
      }
      throw new Error(`Nothing was saved: ${name} keeps changing on disk. Try again in a moment.`);
    });
  }
  return { busy, error, save };
}
