import type { EncodedFile } from "@/projects/disk";
import { draftOf, setEncoding } from "@/projects/drafts";
import { ChoiceChip } from "@/ui/Menu";
import { toast } from "@/ui/Toasts";

const UTF_8 = "utf-8";
const ENCODINGS = [
  { value: UTF_8, name: "UTF-8" },
  { value: "utf-16-le", name: "UTF-16 LE", description: "What Windows calls Unicode" },
  { value: "utf-16-be", name: "UTF-16 BE" },
  { value: "iso-8859-1", name: "Latin-1", description: "Western European" },
  { value: "iso-8859-15", name: "Latin-9", description: "Western European, with €" },
  { value: "windows-1252", name: "Windows-1252", description: "Western European" },
  { value: "windows-1250", name: "Windows-1250", description: "Central European" },
  { value: "windows-1251", name: "Windows-1251", description: "Cyrillic" },
  { value: "cp932", name: "Shift JIS", description: "Japanese" },
  { value: "euc-jp", name: "EUC-JP", description: "Japanese" },
  { value: "gb18030", name: "GB 18030", description: "Simplified Chinese" },
  { value: "cp950", name: "Big5", description: "Traditional Chinese" },
  { value: "cp949", name: "EUC-KR", description: "Korean" },
];

export const encodingName = (encoding: string) => ENCODINGS.find(({ value }) => value === (encoding || UTF_8))?.name;

/** Reads the file again in another encoding. `readable`: it is text in the present one. */
export function EncodingChip({ file, readable }: { file: EncodedFile; readable?: boolean }) {
  function choose(encoding: string) {
    if (readable && draftOf(file)) toast("Save or discard your changes before you choose another encoding.");
    else setEncoding(file, encoding === UTF_8 ? "" : encoding);
  }
  return <ChoiceChip label="Encoding" value={file.encoding || UTF_8} choices={ENCODINGS} onChange={choose} />;
}
