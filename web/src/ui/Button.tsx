import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import "./Button.css";
import { Spinner } from "./Status";

interface ButtonProps extends ComponentProps<"button"> {
  variant?: "plain" | "primary" | "danger" | "quiet" | "chip";
  icon?: LucideIcon;
  /** Its work is under way: it shows so and takes no second click. */
  busy?: boolean;
}

export function Button({ variant = "plain", icon: Icon, busy, className = "", children, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      {...rest}
      className={`button button-${variant} ${className}`}
      disabled={busy || rest.disabled}
    >
      {busy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className = "", ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button variant="quiet" aria-label={label} title={label} {...rest} className={`button-icon ${className}`} />;
}
