import type { ReactNode } from "react";
import "./Page.css";

/** A panel that reads from top to bottom, in a column of a comfortable width. */
export function Page({ children }: { children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className="page" tabIndex={0}>
      <div className="page-column">{children}</div>
    </div>
  );
}

interface SectionProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, description, actions, children }: SectionProps) {
  return (
    <section className="stack">
      <header className="row wrap">
        <div className="page-heading">
          <h3>{title}</h3>
          {description && <p className="small muted">{description}</p>}
        </div>
        <div className="row end">{actions}</div>
      </header>
      {children}
    </section>
  );
}
