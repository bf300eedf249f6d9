/** Truss's side of the MCP Apps protocol, for one frame. */

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";
import type { ReadPanelResponse } from "@proto/plugin_pb";
import { messageOf } from "@/api/errors";
import { onColorsChanged } from "@/lib/theme";
import { plugins } from "@/plugins/api";
import { revealed } from "@/text/invisible";
import { destination } from "@/text/links";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { themeContext } from "./theme";
import { callTruss, onEvent, TRUSS_TOOLS } from "./tools";

export interface Address {
  hostId: string;
  plugin: string;
  panel: string;
}

/** Call it before the frame loads. Gives the way to end it. */
export function connect(frame: Window, address: Address, { html, panel }: ReadPanelResponse, version: string) {
  const { tools = [], events = [], tool: opening, title } = panel ?? {};
  const context = () => ({ ...themeContext(), platform: "web" as const, displayMode: "fullscreen" as const });
  const bridge = new AppBridge(
    null,
    { name: "Truss", version },
    { serverTools: {}, openLinks: {} },
    { hostContext: context() },
  );
  const endings: (() => void)[] = [];

  async function call(name: string, given: unknown) {
    try {
      if (name !== opening && !tools.includes(name)) throw new Error(`This panel's manifest does not ask for ${name}.`);
      const method = tools.includes(name) && TRUSS_TOOLS.get(name);
      if (method) return await callTruss(method, given);
      const request = { ...address, tool: name, argumentsJson: JSON.stringify(given ?? {}) };
      return JSON.parse((await plugins.callPanelTool(request)).resultJson);
    } catch (error) {
      return { content: [{ type: "text", text: messageOf(error) }], isError: true };
    }
  }
  bridge.oncalltool = ({ name, arguments: given }) => call(name, given);
  // A link could carry away what the panel was shown, so the person sees it first.
  bridge.onopenlink = async ({ url }) => {
    const page = destination(url);
    if (!page || !("url" in page) || document.querySelector("[role=dialog]")) return { isError: true };
    const open = async () => window.open(page.url, "_blank", "noopener,noreferrer");
    showDialog(
      <FormDialog
        title={`Open this link from ${title}?`}
        description={revealed(page.url)}
        action="Open"
        onSubmit={open}
      />,
    );
    return {};
  };
  bridge.onsandboxready = () => void bridge.sendSandboxResourceReady({ html });
  bridge.oninitialized = async () => {
    if (endings.length > 0) return;
    endings.push(onColorsChanged(() => bridge.setHostContext(context())));
    for (const event of events) {
      const params = { uri: `truss://${event}` };
      endings.push(
        ...onEvent(event, () => void bridge.notification({ method: "notifications/resources/updated", params })),
      );
    }
    if (!opening) return;
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(await call(opening, {}));
  };
  void bridge.connect(new PostMessageTransport(frame, frame));
  return () => {
    for (const end of endings) end();
    bridge
      .teardownResource({}, { timeout: 500 })
      .catch(() => {})
      .finally(() => bridge.close());
  };
}
