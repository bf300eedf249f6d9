import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "note:todos",
  onDemand(() => import("./Count")),
);
