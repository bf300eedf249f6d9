import { readStored } from "@/lib/stored";
import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";

if (readStored("reviews", null)) {
  addToSlot(
    "background",
    onDemand(() => import("./CarryOver")),
  );
}
