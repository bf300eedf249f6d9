import { HubService } from "@proto/hub_pb";
import { Puzzle } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { clientOf } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { plugins, usePluginChanges } from "@/plugins/api";
import { OnHost } from "@/projects/states";
import { type PanelProps, useTab } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { Empty, Loading } from "@/ui/Status";
import { type Address, connect } from "./host";

export default function App({ params: { host, plugin, panel } }: PanelProps<"host" | "plugin" | "panel">) {
  return (
    <OnHost hostId={host} what="this panel">
      <Framed key={usePluginChanges()} hostId={host} plugin={plugin} panel={panel} />
    </OnHost>
  );
}

function Framed(address: Address) {
  const frame = useRef<HTMLIFrameElement>(null);
  const { value, error, reload } = useRequest(JSON.stringify(address), async (signal) => {
    const reading = [plugins.readPanel(address, { signal }), clientOf(HubService).getStatus({}, { signal })] as const;
    const [view, { sandboxUrl, sandboxPort, version }] = await Promise.all(reading);
    const source = new URL(sandboxUrl || `${location.protocol}//${location.hostname}:${sandboxPort}`);
    if (source.origin === location.origin) throw new Error("TRUSS_SANDBOX_URL must not be the hub's own address.");
    source.search = String(new URLSearchParams({ host: location.origin, csp: view.cspJson }));
    return { view, source: source.href, version };
  });
  useTab({ title: value?.view.panel?.title });
  useLayoutEffect(() => {
    const target = frame.current?.contentWindow;
    return value && target ? connect(target, address, value.view, value.version) : undefined;
  }, [value]);

  if (error) {
    return (
      <Empty icon={Puzzle} title={`${address.plugin} cannot be shown`}>
        <p className="verbatim">{error}</p>
        <Button onClick={reload}>Try again</Button>
      </Empty>
    );
  }
  if (!value) return <Loading what={address.plugin} />;
  return (
    <iframe
      ref={frame}
      title={value.view.panel?.title}
      src={value.source}
      sandbox="allow-scripts allow-same-origin allow-forms"
      style={{ flex: 1, border: 0 }}
    />
  );
}
