import { X } from "lucide-react";
import { create } from "zustand";
import { messageOf } from "@/api/errors";
import { IconButton } from "./Button";
import "./Toasts.css";

const SHOWN_MS = 10_000;

const useToasts = create(() => ({ texts: [] as string[] }));
const dismiss = (text: string) => useToasts.setState(({ texts }) => ({ texts: texts.filter((t) => t !== text) }));

export function toast(text: string): void {
  dismiss(text);
  useToasts.setState(({ texts }) => ({ texts: [...texts, text] }));
  setTimeout(dismiss, SHOWN_MS, text);
}

/** For work that has no place of its own to say that it failed. */
export function reportFailure(work: unknown): void {
  Promise.resolve(work).catch((error) => toast(messageOf(error)));
}

export function Toasts() {
  return (
    <div className="toasts" role="status" aria-live="polite">
      {useToasts().texts.map((text) => (
        <div key={text} className="row toast">
          <span className="verbatim">{text}</span>
          <IconButton className="end" icon={X} label="Dismiss" onClick={() => dismiss(text)} />
        </div>
      ))}
    </div>
  );
}
