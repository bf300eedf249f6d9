import { useUnread } from "@/inbox/state";
import { onDemand } from "@/shell/onDemand";
import { addToSlot } from "@/shell/slots";

addToSlot(
  "background",
  onDemand(() => import("@/inbox/Attention")),
);
addToSlot("note:inbox", function Unread() {
  const { count } = useUnread();
  return count > 0 && <span className="side-count">{count > 999 ? "999+" : count}</span>;
});
