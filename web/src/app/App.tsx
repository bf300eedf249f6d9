import { useDevice } from "@/api/device";
import { usePage } from "@/lib/page";
import { Sidebar } from "@/sidebar/Sidebar";
import { DialogOutlet } from "@/ui/Dialog";
import { Toasts } from "@/ui/Toasts";
import "./App.css";
import { Background } from "./Background";
import { Dock } from "./Dock";
import { PhoneBar } from "./PhoneBar";
import { SignedOut } from "./SignedOut";
import { Problems, StatusBar } from "./StatusBar";

function Workspace() {
  const phone = usePage((page) => page.phone);
  return (
    <div className="workspace">
      {phone ? <PhoneBar /> : <Sidebar />}
      <main>
        <Problems />
        <div className="dock-area">
          <Dock />
        </div>
      </main>
      <StatusBar />
      <Background />
      <DialogOutlet />
      <Toasts />
    </div>
  );
}

export function App() {
  return useDevice((device) => device.secret) ? <Workspace /> : <SignedOut />;
}
