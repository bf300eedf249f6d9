import type { Session } from "@proto/session_pb";
import { Columns2 } from "lucide-react";
import { usePage } from "@/lib/page";
import { CommandItems } from "@/shell/CommandItems";
import { MenuItem, MenuSeparator } from "@/ui/Menu";
import { sessionCommands } from "./actions";
import { openChat } from "./open";
import { useMoveCommand } from "./useMoveCommand";

/** The items of the menu on a chat's row. */
export function SessionMenuItems({ session }: { session: Session }) {
  const move = useMoveCommand(session);
  return (
    <>
      {!usePage((page) => page.phone) && (
        <>
          <MenuItem icon={Columns2} onSelect={() => openChat(session.id, "right")}>
            Open to the side
          </MenuItem>
          <MenuSeparator />
        </>
      )}
      <CommandItems commands={sessionCommands(session)} />
      {/* It comes late, so it goes where it moves no other item. */}
      {move && (
        <>
          <MenuSeparator />
          <CommandItems commands={[move]} />
        </>
      )}
    </>
  );
}
