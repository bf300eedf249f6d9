import { useDevice } from "@/api/device";
import { sessions, useTable } from "@/data/tables";
import { openChat } from "@/sessions/actions";
import { titleOf } from "@/sessions/status";
import { openPanel } from "@/shell/dock";
import { listedKinds } from "@/shell/registry";
import { Slot } from "@/shell/slots";
import { DialogOutlet } from "@/ui/Dialog";
import { Toasts } from "@/ui/Toasts";
import "./App.css";
import { Dock } from "./Dock";
import { SignedOut } from "./SignedOut";

function Workspace() {
  return (
    <div className="workspace">
      <nav className="stack" aria-label="Sidebar">
        {useTable(sessions).rows.map((session) => (
          <button key={session.id} type="button" onClick={() => openChat(session.id)}>
            {titleOf(session)}
          </button>
        ))}
        {listedKinds().map(({ name, title }) => (
          <button key={name} type="button" onClick={() => openPanel(name)}>
            {title}
          </button>
        ))}
      </nav>
      <main>
        <Dock />
      </main>
      <Slot name="background" />
      <DialogOutlet />
      <Toasts />
    </div>
  );
}

export function App() {
  return useDevice((device) => device.secret) ? <Workspace /> : <SignedOut />;
}
