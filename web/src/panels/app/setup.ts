import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "sidebar",
  onDemand(() => import("./Links")),
);
