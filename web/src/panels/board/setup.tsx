import { Plus } from "lucide-react";
import { lazy } from "react";
import { addCommands } from "@/shell/commands";
import { addToSlot } from "@/shell/slots";
import { showDialog } from "@/ui/Dialog";

const NewCard = lazy(async () => ({ default: (await import("@/board/CardForm")).NewCard }));
const notes = () => import("./notes");

addCommands([
  { title: "New card", group: "Board", icon: Plus, operator: true, run: () => showDialog(<NewCard />) },
  { title: "New chain of cards", group: "Board", icon: Plus, operator: true, run: () => showDialog(<NewCard chain />) },
]);
addToSlot(
  "note:board",
  lazy(async () => ({ default: (await notes()).Running })),
);
addToSlot(
  "note:review",
  lazy(async () => ({ default: (await notes()).Ready })),
);
