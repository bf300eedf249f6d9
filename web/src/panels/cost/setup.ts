import { lazy } from "react";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "status-end",
  lazy(() => import("./Today")),
);
