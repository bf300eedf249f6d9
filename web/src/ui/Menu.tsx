import { Check, ChevronDown, type LucideIcon } from "lucide-react";
import { DropdownMenu as Radix } from "radix-ui";
import type { ReactElement, ReactNode } from "react";
import { Button } from "./Button";
import "./Menu.css";

interface MenuProps extends Pick<Radix.DropdownMenuProps, "open" | "onOpenChange"> {
  trigger: ReactElement;
  side?: "top" | "bottom";
  align?: "start" | "end";
  children: ReactNode;
}

export function Menu({ trigger, side, align = "start", children, ...root }: MenuProps) {
  return (
    <Radix.Root modal={false} {...root}>
      <Radix.Trigger asChild>{trigger}</Radix.Trigger>
      <Radix.Portal>
        <Radix.Content className="menu" side={side} align={align} sideOffset={4} collisionPadding={8}>
          {children}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface MenuItemProps {
  icon?: LucideIcon;
  danger?: boolean;
  onSelect: () => void;
  children: ReactNode;
}

export function MenuItem({ icon: Icon, danger, onSelect, children }: MenuItemProps) {
  return (
    <Radix.Item className={`menu-item ${danger ? "red" : ""}`} onSelect={onSelect}>
      {Icon && <Icon />}
      {children}
    </Radix.Item>
  );
}

export function MenuLabel({ children }: { children: ReactNode }) {
  return <Radix.Label className="menu-label">{children}</Radix.Label>;
}

export function MenuSeparator() {
  return <Radix.Separator className="menu-separator" />;
}

export interface Choice {
  value: string;
  name?: string;
  description?: string;
}

interface ChoiceChipProps {
  label: string;
  icon?: LucideIcon;
  value: string;
  choices: readonly Choice[];
  /** Stands in the menu while there are no choices. */
  placeholder?: string;
  onChange: (value: string) => void;
  onOpen?: () => void;
}

/** A chip that shows a setting's value and opens its choices. */
export function ChoiceChip({ label, icon, value, choices, placeholder, onChange, onOpen }: ChoiceChipProps) {
  const shown = choices.find((choice) => choice.value === value)?.name || value || "Default";
  return (
    <Menu
      side="top"
      onOpenChange={(open) => open && onOpen?.()}
      trigger={
        <Button variant="chip" icon={icon} aria-label={`${label}: ${shown}`} title={label}>
          <span className="truncate">{value ? shown : `${label}: ${shown.toLowerCase()}`}</span>
          <ChevronDown />
        </Button>
      }
    >
      <MenuLabel>{choices.length > 0 ? label : placeholder}</MenuLabel>
      <Radix.RadioGroup value={value} onValueChange={onChange}>
        {choices.map((choice) => (
          <Radix.RadioItem key={choice.value} className="menu-item" value={choice.value}>
            <span>
              {choice.name || choice.value}
              {choice.description && <small>{choice.description}</small>}
            </span>
            <Radix.ItemIndicator asChild>
              <Check className="end purple" />
            </Radix.ItemIndicator>
          </Radix.RadioItem>
        ))}
      </Radix.RadioGroup>
    </Menu>
  );
}
