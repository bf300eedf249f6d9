import type { ReactNode } from "react";
import "./List.css";

/** Rows in a box, as in settings and pickers. */
export function List({ label, scrolls, children }: { label: string; scrolls?: boolean; children: ReactNode }) {
  return (
    <ul className={`box list ${scrolls ? "list-scrolls" : ""}`} aria-label={label}>
      {children}
    </ul>
  );
}

interface RowProps {
  icon: ReactNode;
  title: ReactNode;
  detail?: ReactNode;
  actions?: ReactNode;
  /** Stands under the row. */
  children?: ReactNode;
}

export function ListRow({ icon, title, detail, actions, children }: RowProps) {
  return (
    <li className="list-row">
      <span className="list-icon">{icon}</span>
      <div className="list-text">
        <div className="truncate list-title">{title}</div>
        {detail && <div className="small muted">{detail}</div>}
      </div>
      <div className="row">{actions}</div>
      <div className="stack list-more">{children}</div>
    </li>
  );
}
