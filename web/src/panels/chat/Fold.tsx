import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";

export interface Folding {
  open: boolean;
  onToggle: () => void;
}

interface FoldProps extends Folding {
  /** What the button says. */
  label: ReactNode;
  /** The rest of the line. A click on it unfolds too, except on a button of its own. */
  children?: ReactNode;
}

/** The line that stands for something folded. */
export function Fold({ open, onToggle, label, children }: FoldProps) {
  return (
    <div className="row fold">
      <button type="button" className="row fold-button" aria-expanded={open} onClick={onToggle}>
        <ChevronRight className="fold-arrow" />
        {label}
      </button>
      {children}
    </div>
  );
}
