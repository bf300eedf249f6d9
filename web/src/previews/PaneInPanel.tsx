import { useMemo } from "react";
import { usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Pane } from "./Pane";
import type { Place } from "./place";
import { pathMeant } from "./trail";

/** The pane, led by its panel's params: `preview` names the one to show, `page` is a path to go to, `session` the chat. */
export default function PaneInPanel({ place, params }: { place: Place; params: Params }) {
  const { setParams } = usePanel();
  const { preview, page: path, session } = params;
  const page = useMemo(
    () => (path ? { path: pathMeant(path), onTaken: () => setParams({ page: undefined }) } : undefined),
    [path],
  );
  return (
    <Pane
      place={place}
      name={preview}
      page={page}
      sessionId={session}
      onChoose={(name) => setParams({ preview: name })}
    />
  );
}
