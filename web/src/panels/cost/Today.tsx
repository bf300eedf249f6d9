import { PanelLink } from "@/shell/PanelLink";
import { amountOf, costs, timeZone, useCostRequest } from "./spending";

export default function Today() {
  const today = useCostRequest("today", (signal) => costs.getCostSummary({ timeZone }, { signal })).value?.today;
  return today?.usd !== undefined && <PanelLink name="cost">Today {amountOf(today)}</PanelLink>;
}
