import "@fontsource-variable/inter/wght.css";
import "@fontsource-variable/jetbrains-mono/wght.css";
import "./styles/theme.css";
import "./styles/base.css";
import { createRoot } from "react-dom/client";
import { signInFromLink } from "@/api/signIn";
import { App } from "@/app/App";
import { shareConnections } from "@/data/link";
import { followVisibleHeight } from "@/lib/page";
import { followTheme } from "@/lib/theme";
import { listenForShortcuts } from "@/shell/commands";
import { type PanelEntry, registerPanels } from "@/shell/registry";
import { ErrorBoundary } from "@/ui/ErrorBoundary";
import { ignoreSlips } from "@/ui/slips";

const manifests = import.meta.glob<PanelEntry[]>("./panels/*/truss-plugin.toml", { eager: true, import: "default" });
registerPanels(Object.values(manifests).flat());
followTheme();
followVisibleHeight();
shareConnections();
ignoreSlips();
listenForShortcuts();
addEventListener("hashchange", signInFromLink);
// A page on plain HTTP has no service workers, and does without.
if (import.meta.env.PROD) navigator.serviceWorker?.register("/offline.js").catch(console.info);

void signInFromLink().then(() =>
  createRoot(document.getElementById("root") as HTMLElement).render(
    <ErrorBoundary>
      <App />
    </ErrorBoundary>,
  ),
);
