import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "status-end",
  onDemand(() => import("./Today")),
);
