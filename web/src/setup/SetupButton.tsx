import { Settings2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { harnesses, useRow } from "@/data/tables";
import { newChat } from "@/sessions/actions";
import { onDemand } from "@/shell/onDemand";
import { Button } from "@/ui/Button";
import { closeDialog, showDialog } from "@/ui/Dialog";
import { storedServer } from "./server";

const SetupDialog = onDemand(() => import("./SetupDialog"));

/** For a harness that declares how it is pointed at a model server. */
export default function SetupButton({ id }: { id: string }) {
  const harness = useRow(harnesses, id);
  if (!useIsOperator() || !harness?.setup || !harness.available) return null;
  const { setup, hostId, name, defaultModel } = harness;
  const server = storedServer(harness);
  const open = (button: Element) => {
    const goOn = button.closest("[role=dialog]") ? () => newChat({ hostId, harness: name }) : closeDialog;
    showDialog(<SetupDialog harness={harness} setup={setup} onSaved={goOn} />);
  };
  return (
    <div className="row wrap small muted">
      <Button icon={Settings2} onClick={(event) => open(event.currentTarget)}>
        {server ? "Change the model server" : "Choose a model server"}
      </Button>
      {server ? `${defaultModel} at ${server.url}` : "Until you do, it follows its own configuration."}
    </div>
  );
}
