import { type ComponentProps, type ReactNode, type Ref, useState } from "react";
import { runCommand } from "@/shell/commands";
import { Button, IconButton } from "@/ui/Button";
import { Input } from "@/ui/Field";
import type { Browsing, PreviewCommand } from "./commands";
import { useSize } from "./kept";
import { NO_CHAT } from "./telling";
import { pathMeant } from "./trail";

interface Props {
  chooser: ReactNode;
  browsing: Browsing;
  path: string;
  onVisit: (path: string) => void;
  pointing: boolean;
  pointButton: Ref<HTMLButtonElement>;
  hasChat: boolean;
}

export function Bar({ chooser, browsing, path, onVisit, pointing, pointButton, hasChat }: Props) {
  const { size } = useSize();
  const { back, forward, reload, point, phone, desktop, tab } = browsing;
  return (
    <div className="row tool-bar preview-bar">
      {chooser}
      <div className="row preview-way">
        <Tool command={back} data-repeats />
        <Tool command={forward} data-repeats />
        <Tool command={reload} />
        <Address label="Address" path={path} onVisit={onVisit} />
      </div>
      <div className="row end">
        <Button
          ref={pointButton}
          variant="quiet"
          className="preview-point"
          icon={point.icon}
          title={hasChat ? "Choose an element, and tell the agent about it" : NO_CHAT}
          aria-pressed={pointing}
          disabled={point.disabled}
          onClick={point.run}
        >
          <span>{point.title}</span>
        </Button>
        <Tool command={phone} aria-pressed={size === "phone"} />
        <Tool command={desktop} aria-pressed={size === "desktop"} />
        <Tool command={tab} />
      </div>
    </div>
  );
}

function Tool({ command, ...rest }: { command: PreviewCommand } & ComponentProps<"button">) {
  const { icon, title, disabled } = command;
  return <IconButton icon={icon} label={title} disabled={disabled} onClick={() => runCommand(command)} {...rest} />;
}

interface AddressProps {
  label: string;
  path: string;
  onVisit: (path: string) => void;
}

/** What is being typed stays, whatever the page does meanwhile. */
export function Address({ label, path, onVisit }: AddressProps) {
  const [typed, setTyped] = useState<string>();
  return (
    <form
      className="preview-address"
      onSubmit={(event) => {
        event.preventDefault();
        onVisit(pathMeant(typed ?? path));
        setTyped(undefined);
      }}
    >
      <Input
        className="mono"
        aria-label={label}
        inputMode="url"
        autoCapitalize="off"
        value={typed ?? path}
        onChange={(event) => setTyped(event.target.value)}
        onKeyDown={(event) => event.key === "Escape" && setTyped(undefined)}
        onBlur={() => setTyped(undefined)}
      />
    </form>
  );
}
