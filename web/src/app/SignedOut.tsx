import { useDevice } from "@/api/device";
import { ShellCommand } from "@/ui/Copy";
import { Logo } from "@/ui/Logo";
import { ErrorText } from "@/ui/Status";

export function SignedOut() {
  return (
    <main className="signed-out">
      <div className="empty">
        <Logo width={44} />
        <h1>Sign in to Truss</h1>
        <p>Run this on the hub's machine, and open the link that it prints. A link works once, for ten minutes.</p>
        <div className="stack">
          <ShellCommand>trussctl login-url</ShellCommand>
          <ErrorText>{useDevice((device) => device.notice)}</ErrorText>
        </div>
      </div>
    </main>
  );
}
