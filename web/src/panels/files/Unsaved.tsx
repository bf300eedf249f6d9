import { FilePen } from "lucide-react";
import { Fragment } from "react";
import type { Checkout } from "@/projects/checkout";
import { useDraftPaths } from "@/projects/drafts";
import { openEditor } from "@/projects/open";
import { Note } from "@/projects/states";

/** Leads to each draft, even one whose file has since been renamed or deleted. */
export function Unsaved({ checkout }: { checkout: Checkout }) {
  const paths = useDraftPaths(checkout);
  if (paths.length === 0) return null;
  return (
    <Note icon={FilePen} tone="faint">
      Not saved:
      {paths.sort().map((path, index) => (
        <Fragment key={path}>
          {index > 0 ? ", " : " "}
          <button type="button" className="link" onClick={() => openEditor(checkout, path)}>
            {path}
          </button>
        </Fragment>
      ))}
    </Note>
  );
}
