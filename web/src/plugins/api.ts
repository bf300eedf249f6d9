import { type Plugin, PluginService } from "@proto/plugin_pb";
import { useEffect } from "react";
import { create } from "zustand";
import { clientOf } from "@/api/hub";
import { allPages } from "@/api/reading";
import { hosts, useTable } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { usePage } from "@/lib/page";

export const plugins = clientOf(PluginService);

export const usePluginChanges = create(() => 0);
export const pluginsChanged = () => usePluginChanges.setState((count) => count + 1, true);

/** Of every host that is online. They are read again when the person comes back, since trussctl may have added one. */
export function usePlugins() {
  const online = useTable(hosts).rows.filter((host) => host.online);
  const key = JSON.stringify([online.map(({ id }) => id), usePluginChanges()]);
  const request = useRequest<(Plugin & { hostId: string })[]>(key, async (signal) => {
    const lists = online.map(async ({ id: hostId }) => {
      const pages = await allPages((page) => plugins.listPlugins({ hostId, ...page }, { signal }));
      return pages.flatMap((page) => page.plugins.map((plugin) => ({ ...plugin, hostId })));
    });
    return (await Promise.all(lists)).flat();
  });
  const focused = usePage((page) => page.focused);
  useEffect(() => void (focused && !request.loading && request.reload()), [focused]);
  return request;
}
