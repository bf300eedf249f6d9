import type { Preview } from "@proto/preview_pb";
import { Check, ChevronDown } from "lucide-react";
import { runCommand } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { Menu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { Dot } from "@/ui/Status";
import type { PreviewCommand } from "./commands";
import { labelOf, standingOf } from "./words";

interface Props {
  preview: Preview;
  all: Preview[];
  commands: PreviewCommand[];
  onChoose: (name: string) => void;
}

/** Names the preview, and offers the others and what can be done with its server. */
export function Chooser({ preview, all, commands, onChoose }: Props) {
  const { tone, label } = standingOf(preview);
  return (
    <Menu
      trigger={
        <Button variant="quiet" className="tool-picker" aria-label={`Preview ${labelOf(preview)}: ${label}`}>
          <Dot tone={tone} />
          <span className="truncate">{labelOf(preview)}</span>
          <ChevronDown />
        </Button>
      }
    >
      {all.map((each) => (
        <MenuItem key={each.id} onSelect={() => onChoose(each.name)}>
          <Dot {...standingOf(each)} />
          <span className="truncate">
            {labelOf(each)}
            <small className="truncate">{each.command}</small>
          </span>
          {each.id === preview.id && <Check className="end purple" />}
        </MenuItem>
      ))}
      {commands.length > 0 && <MenuSeparator />}
      {commands.map((command) => (
        <MenuItem key={command.title} icon={command.icon} onSelect={() => runCommand(command)}>
          {command.title}
        </MenuItem>
      ))}
    </Menu>
  );
}
