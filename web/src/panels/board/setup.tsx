import { Plus, TrainFront } from "lucide-react";
import { addCommands } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";
import { mergeTogether } from "@/trains/open";
import { showDialog } from "@/ui/Dialog";

const NewCard = onDemand(async () => ({ default: (await import("@/board/CardForm")).NewCard }));
const notes = () => import("./notes");

addCommands([
  { title: "New card", group: "Board", icon: Plus, operator: true, run: () => showDialog(<NewCard />) },
  { title: "New chain of cards", group: "Board", icon: Plus, operator: true, run: () => showDialog(<NewCard chain />) },
  { title: "Merge several together…", group: "Board", icon: TrainFront, operator: true, run: () => mergeTogether() },
]);
addToSlot(
  "note:board",
  onDemand(async () => ({ default: (await notes()).Running })),
);
addToSlot(
  "note:review",
  onDemand(async () => ({ default: (await notes()).Ready })),
);
