import { useIsOperator } from "@/api/device";
import { shortcutLabel } from "@/lib/keys";
import { openPalette, PALETTE } from "@/palette/commands";
import { newChat } from "@/sessions/actions";
import { useCurrent } from "@/shell/current";
import { useDock } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { PanelLink } from "@/shell/PanelLink";
import { type PanelKind, panelKinds } from "@/shell/registry";
import { Slot } from "@/shell/slots";
import { Button } from "@/ui/Button";
import { Logo } from "@/ui/Logo";
import { Projects } from "./Projects";
import "./Sidebar.css";

const InitOffer = onDemand(() => import("@/sessions/InitOffer"));

function PanelRows({ part, heading }: { part: PanelKind["sidebar"]; heading?: string }) {
  const active = useDock((dock) => dock.active?.name);
  const kinds = panelKinds().filter((kind) => kind.sidebar === part);
  if (kinds.length === 0) return null;
  return (
    <div>
      {heading && <h2>{heading}</h2>}
      {kinds.map(({ name, title, icon: Icon }) => (
        <PanelLink key={name} name={name} className="side-row" aria-current={name === active ? "page" : undefined}>
          <Icon />
          <span className="truncate">{title}</span>
          <span className="end faint">
            <Slot name={`note:${name}`} />
          </span>
        </PanelLink>
      ))}
    </div>
  );
}

export function Sidebar() {
  const operator = useIsOperator();
  const hasChat = useCurrent(({ sessionId }) => sessionId !== "");
  return (
    <nav className="sidebar" aria-label="Sidebar">
      <header className="row">
        <Logo />
        <h1>Truss</h1>
        {operator && (
          <Button className="end" variant="primary" onClick={() => newChat()}>
            New chat
          </Button>
        )}
      </header>
      <button type="button" className="side-row side-search" onClick={openPalette}>
        <span className="truncate">{PALETTE.title}</span>
        <kbd className="end">{shortcutLabel(PALETTE.shortcut)}</kbd>
      </button>
      <div className="side-scroll">
        <PanelRows part="top" />
        <Projects />
        <Slot name="sidebar" />
        <PanelRows part="panels" heading="Panels" />
      </div>
      {operator && hasChat && <InitOffer />}
      <Slot name="sidebar-foot" />
      <PanelRows part="foot" />
    </nav>
  );
}
