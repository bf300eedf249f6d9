import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import "./Status.css";

export type Tone = "green" | "orange" | "red" | "purple" | "cyan" | "pink" | "faint";

/** Without a label it is decoration, and the text beside it must say the same. */
export function Dot({ tone, label, pulse }: { tone: Tone; label?: string; pulse?: boolean }) {
  const meaning = label ? { role: "img", "aria-label": label, title: label } : {};
  return <i className={`dot ${tone} ${pulse ? "dot-pulse" : ""}`} {...meaning} />;
}

export function Spinner() {
  return <LoaderCircle className="spinner" />;
}

/** What a panel or a list shows in place of content. */
export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** With `error`, the load failed and is being tried again. */
export function Loading({ what, error }: { what: string; error?: string }) {
  return (
    <div className="empty loading" role="status">
      <span className="row">
        <Spinner />
        {error ? `Could not load ${what}. Trying again…` : `Loading ${what}…`}
      </span>
      {error && <p className="red">{error}</p>}
    </div>
  );
}

/** Draws nothing for an empty message. */
export function ErrorText({ children }: { children: string | undefined }) {
  if (!children) return null;
  return (
    <p className="error-text" role="alert">
      <CircleAlert />
      <span className="verbatim">{children}</span>
    </p>
  );
}
