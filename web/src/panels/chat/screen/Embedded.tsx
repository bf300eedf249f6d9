/** The dock's panels, drawn inside another. */

import { useCallback, useState } from "react";
import { PanelContext, usePanel } from "@/shell/panel";
import { type Params, panelKind } from "@/shell/registry";

/** What it does to its params, it does to those of the panel round it. */
export function Embedded({ name, params }: { name: string; params: Params }) {
  const kind = panelKind(name);
  return kind && <kind.Body params={params} />;
}

/** It keeps params of its own, which begin as `start`. It cannot change those that are `fixed`. */
export function InnerPanel({ name, start = {}, fixed }: { name: string; start?: Params; fixed?: Params }) {
  const outer = usePanel();
  const [own, setOwn] = useState(start);
  const setParams = useCallback((params: Params) => setOwn((last) => ({ ...last, ...params })), []);
  return (
    <PanelContext value={{ ...outer, setParams }}>
      <Embedded name={name} params={{ ...own, ...fixed }} />
    </PanelContext>
  );
}
