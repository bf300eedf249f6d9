import { Keyboard } from "lucide-react";
import { THEMES, type Theme, useTheme } from "@/lib/theme";
import { openShortcuts } from "@/palette/commands";
import { Slot } from "@/shell/slots";
import { Button } from "@/ui/Button";
import { RadioCards } from "@/ui/Field";
import { Section } from "@/ui/Page";

export function General() {
  return (
    <Section
      title="This browser"
      description="Each device keeps its own."
      actions={
        <Button icon={Keyboard} onClick={openShortcuts}>
          Keyboard shortcuts
        </Button>
      }
    >
      <RadioCards
        legend="Theme"
        value={useTheme().theme}
        cards={Object.entries(THEMES).map(([value, content]) => ({ value, content }))}
        onChange={(theme) => useTheme.setState({ theme: theme as Theme })}
      />
      <Slot name="preferences" />
    </Section>
  );
}
