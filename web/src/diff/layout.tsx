/** Unified or side by side: one choice for every diff in this browser. */

import { Columns2 } from "lucide-react";
import { usePage } from "@/lib/page";
import { stored } from "@/lib/stored";
import { useCommands } from "@/shell/commands";
import { IconButton } from "@/ui/Button";

const useLayout = stored("diff", { split: false });
const toggle = () => useLayout.setState(({ split }) => ({ split: !split }));

/** A phone has no room for two sides. */
export function useSplit(): boolean {
  const phone = usePage((page) => page.phone);
  return useLayout().split && !phone;
}

export function SplitToggle() {
  const split = useSplit();
  const phone = usePage((page) => page.phone);
  const title = split ? "Show diffs unified" : "Show diffs side by side";
  useCommands(phone ? [] : [{ title, group: "Diff", icon: Columns2, run: toggle }]);
  return !phone && <IconButton icon={Columns2} label="Side by side" aria-pressed={split} onClick={toggle} />;
}
