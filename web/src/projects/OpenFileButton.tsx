import { ChangeKind, type FileChange } from "@proto/common_pb";
import { FileText } from "lucide-react";
import { IconButton } from "@/ui/Button";
import type { Checkout } from "./checkout";
import { openEditor } from "./open";

export function OpenFileButton({ checkout, change }: { checkout: Checkout; change: FileChange }) {
  return (
    <IconButton
      icon={FileText}
      label="Open the file"
      disabled={change.kind === ChangeKind.DELETED}
      onClick={() => openEditor(checkout, change.path)}
    />
  );
}
