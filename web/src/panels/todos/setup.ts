import { lazy } from "react";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "note:todos",
  lazy(() => import("./Count")),
);
