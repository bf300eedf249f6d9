import { useDevice } from "@/api/device";
import { signInWithPasted } from "@/api/signIn";
import { Button } from "@/ui/Button";
import { ShellCommand } from "@/ui/Copy";
import { Field, Input, textOf } from "@/ui/Field";
import { Logo } from "@/ui/Logo";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";

/** An app installed on an iPhone has storage of its own and opens no links, so it can only be given one by pasting. */
export function SignedOut() {
  const notice = useDevice((device) => device.notice);
  const { busy, error, run } = useMutation();
  return (
    <main className="signed-out">
      <div className="empty">
        <Logo width={44} />
        <h1>Sign in to Truss</h1>
        <p>
          Get a link from Settings, Devices where you are signed in, or run this on the hub's machine. A link works
          once, for ten minutes.
        </p>
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            const pasted = textOf(new FormData(event.currentTarget), "link");
            void run(() => signInWithPasted(pasted));
          }}
        >
          <ShellCommand>trussctl login-url</ShellCommand>
          <Field label="Sign-in link or code">
            <Input name="link" required autoCapitalize="none" placeholder="Paste it here" />
          </Field>
          <Button type="submit" variant="primary" busy={busy}>
            Sign in
          </Button>
          <ErrorText>{error || notice}</ErrorText>
        </form>
      </div>
    </main>
  );
}
