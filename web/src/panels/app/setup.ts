import { lazy } from "react";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "sidebar",
  lazy(() => import("./Links")),
);
