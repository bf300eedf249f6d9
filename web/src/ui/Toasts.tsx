import { X } from "lucide-react";
import { create } from "zustand";
import { messageOf } from "@/api/errors";
import { newId } from "@/lib/ids";
import { Button, IconButton } from "./Button";
import "./Toasts.css";

const SHOWN_MS = 10_000;

interface Toast {
  id: string;
  text: string;
  undo?: () => unknown;
}

const useToasts = create(() => ({ toasts: [] as Toast[] }));
const dismiss = (id: string) => useToasts.setState(({ toasts }) => ({ toasts: toasts.filter((t) => t.id !== id) }));

/** With `undo` it has an Undo button. One without gives way to another of the same words. */
export function toast(text: string, undo?: () => unknown): void {
  const id = newId();
  useToasts.setState(({ toasts }) => ({
    toasts: [...toasts.filter((other) => other.undo || other.text !== text), { id, text, undo }],
  }));
  setTimeout(dismiss, SHOWN_MS, id);
}

/** For work that has no place of its own to say that it failed. */
export function reportFailure(work: unknown): void {
  Promise.resolve(work).catch((error) => toast(messageOf(error)));
}

export function Toasts() {
  return (
    <div className="toasts" role="status" aria-live="polite">
      {useToasts().toasts.map(({ id, text, undo }) => (
        <div key={id} className="row toast">
          <span className="verbatim">{text}</span>
          <span className="row end">
            {undo && (
              <Button
                onClick={() => {
                  dismiss(id);
                  reportFailure(undo());
                }}
              >
                Undo
              </Button>
            )}
            <IconButton icon={X} label="Dismiss" onClick={() => dismiss(id)} />
          </span>
        </div>
      ))}
    </div>
  );
}
