import { X } from "lucide-react";
import { Dialog as Radix } from "radix-ui";
import { type ReactNode, useState } from "react";
import { create } from "zustand";
import { useMutation } from "@/data/useMutation";
import { Button, IconButton } from "./Button";
import "./Dialog.css";
import { ErrorBoundary } from "./ErrorBoundary";
import { ErrorText } from "./Status";

export const useShown = create<{ dialog: ReactNode; serial: number }>(() => ({ dialog: null, serial: 0 }));

/** Shows a dialog in place of any other. It may be loaded `onDemand`. */
export const showDialog = (dialog: ReactNode) => useShown.setState(({ serial }) => ({ dialog, serial: serial + 1 }));
export const closeDialog = () => showDialog(null);

export function DialogOutlet() {
  const { dialog, serial } = useShown();
  return (
    <ErrorBoundary key={serial} frame={(fault) => <Dialog title="Something went wrong">{fault}</Dialog>}>
      {dialog}
    </ErrorBoundary>
  );
}

interface DialogProps {
  title: string;
  description?: ReactNode;
  wide?: boolean;
  className?: string;
  children?: ReactNode;
}

export function Dialog({ title, description, wide, className = "", children }: DialogProps) {
  const [opener] = useState(document.activeElement);
  return (
    <Radix.Root open onOpenChange={closeDialog}>
      <Radix.Portal>
        <Radix.Overlay className="dialog-scrim">
          <Radix.Content
            className={`dialog ${wide ? "dialog-wide" : ""} ${className}`}
            {...(description ? {} : { "aria-describedby": undefined })}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              // Focus in a panel makes it the active one, which would undo a dialog that opened another.
              const left = opener?.closest("[data-active=false]");
              if (document.activeElement === document.body && opener instanceof HTMLElement && !left) opener.focus();
            }}
          >
            <header>
              <Radix.Title className="dialog-title">{title}</Radix.Title>
              {description && <Radix.Description className="muted">{description}</Radix.Description>}
            </header>
            {children}
            <Radix.Close asChild>
              <IconButton className="dialog-close" icon={X} label="Close" />
            </Radix.Close>
          </Radix.Content>
        </Radix.Overlay>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface FormDialogProps extends DialogProps {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes once this succeeds. If it fails, the dialog says why and keeps what was typed. */
  onSubmit: (form: FormData) => Promise<unknown>;
}

export function FormDialog({ action, danger, disabled, onSubmit, children, ...dialog }: FormDialogProps) {
  const { busy, error, run } = useMutation();
  async function submit(form: FormData) {
    const { serial } = useShown.getState();
    await onSubmit(form);
    if (serial === useShown.getState().serial) closeDialog();
  }
  return (
    <Dialog {...dialog}>
      <form
        className="dialog-form"
        onSubmit={(event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          void run(() => submit(form));
        }}
      >
        {children}
        <ErrorText>{error}</ErrorText>
        <footer className="row">
          <Button onClick={closeDialog}>Cancel</Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} busy={busy} disabled={disabled}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
