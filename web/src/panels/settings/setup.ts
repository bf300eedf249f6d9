import { Settings, SunMoon } from "lucide-react";
import { THEMES, type Theme, useTheme } from "@/lib/theme";
import { addCommands } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";
import { SECTIONS } from "./sections";

const group = "Settings";

addCommands([
  ...Object.entries(THEMES).map(([theme, name]) => ({
    ...{ title: `Theme: ${name}`, group, icon: SunMoon },
    run: () => useTheme.setState({ theme: theme as Theme }),
  })),
  ...Object.entries(SECTIONS)
    .slice(1)
    .map(([section, title]) => ({
      ...{ title, group, icon: Settings, operator: true },
      run: () => openPanel("settings", { section }),
    })),
]);

addToSlot(
  "harness",
  onDemand(() => import("@/setup/SetupButton")),
);
