import { X } from "lucide-react";
import { Dialog as Radix } from "radix-ui";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { create } from "zustand";
import { Button, IconButton } from "./Button";
import { useMutation } from "./useMutation";
import "./Dialog.css";
import { ErrorBoundary } from "./ErrorBoundary";
import { ErrorText } from "./Status";

interface Shown {
  dialog: ReactNode;
  serial: number;
  under?: Shown;
}

export const useShown = create<Shown>(() => ({ dialog: null, serial: 0 }));
let count = 0;

/** Shows a dialog in place of any other. It may be loaded `onDemand`. */
export const showDialog = (dialog: ReactNode) => useShown.setState({ dialog, serial: ++count }, true);
/** The one under it keeps what was typed, and is back when this one closes. */
export const showDialogOnTop = (dialog: ReactNode) =>
  useShown.setState((under) => ({ dialog, serial: ++count, under }), true);
export const closeDialog = () => useShown.setState(({ under }) => under ?? { dialog: null, serial: ++count }, true);

const layersOf = (shown?: Shown): Shown[] => (shown ? [...layersOf(shown.under), shown] : []);

export function DialogOutlet() {
  return layersOf(useShown()).map(({ dialog, serial }) => (
    <ErrorBoundary key={serial} frame={(fault) => <Dialog title="Something went wrong">{fault}</Dialog>}>
      {dialog}
    </ErrorBoundary>
  ));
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
  const filledIn = useRef(false);
  return (
    <Radix.Root open onOpenChange={closeDialog}>
      <Radix.Portal>
        <Radix.Overlay className="dialog-scrim">
          <Radix.Content
            className={`dialog ${wide ? "dialog-wide" : ""} ${className}`}
            {...(description ? {} : { "aria-describedby": undefined })}
            onInput={({ target }) => {
              filledIn.current ||= !!(target as Element).closest("form");
            }}
            // A click beside a form must not cost what was typed in it.
            onPointerDownOutside={(event) => filledIn.current && event.preventDefault()}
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
  const box = useRef<HTMLFormElement>(null);
  // In a form that is taller than the window, the error would be out of sight.
  useEffect(() => {
    if (error) box.current?.scrollIntoView({ block: "end" });
  }, [error]);
  async function submit(form: FormData) {
    const { serial } = useShown.getState();
    await onSubmit(form);
    if (serial === useShown.getState().serial) closeDialog();
  }
  return (
    <Dialog {...dialog}>
      <form
        ref={box}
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
