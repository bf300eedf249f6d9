import { PanelsTopLeft } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { shortcutLabel } from "@/lib/keys";
import { openPalette, PALETTE } from "@/palette/commands";
import { newChat } from "@/sessions/actions";
import { Button } from "@/ui/Button";
import { Empty } from "@/ui/Status";

export function NoTabs() {
  return (
    <div className="panel">
      <Empty icon={PanelsTopLeft} title="Nothing is open">
        <div className="row">
          {useIsOperator() && <Button onClick={() => newChat()}>Start a chat</Button>}
          <Button onClick={openPalette}>
            Open anything <kbd>{shortcutLabel(PALETTE.shortcut)}</kbd>
          </Button>
        </div>
      </Empty>
    </div>
  );
}
