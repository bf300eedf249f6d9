import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./Button";
import "./Copy.css";
import { toast } from "./Toasts";

/** A page on plain HTTP has no `navigator.clipboard`, but the older command still works there. */
async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error("refused");
}

const REFUSED = "This browser does not let the page copy. Select the text and copy it yourself.";

/** For a command, which has no button to show that it has copied. */
export function copyText(text: string): Promise<void> {
  return copy(text).then(
    () => toast(`Copied ${text}`),
    () => toast(`${REFUSED}\n${text}`),
  );
}

export function CopyButton({ text, label = "Copy", className }: { text: string; label?: string; className?: string }) {
  const [copied, setCopied] = useState(false);
  async function onClick() {
    try {
      await copy(text);
      setCopied(true);
      setTimeout(setCopied, 2000, false);
    } catch {
      toast(REFUSED);
    }
  }
  return (
    <IconButton
      className={className}
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : label}
      onClick={onClick}
    />
  );
}

/** A shell command for the person to run. */
export function ShellCommand({ children }: { children: string }) {
  return (
    <div className="box shell-command">
      <code className="verbatim">{children}</code>
      <CopyButton className="end" text={children} label="Copy the command" />
    </div>
  );
}
