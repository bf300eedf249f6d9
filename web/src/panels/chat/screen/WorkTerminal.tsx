import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { OnHost, Unread } from "@/projects/states";
import { useLive } from "@/projects/useLive";
import { InnerPanel } from "./Embedded";

/** The terminal that runs in this folder, whichever device opened it, or else a new one. */
export function WorkTerminal({ hostId, folder }: { hostId: string; folder: string }) {
  async function findRunning(signal: AbortSignal): Promise<string> {
    const pages = await allPages((page) => hub.terminals.listTerminals({ hostId, ...page }, { signal }));
    const running = pages.flatMap((page) => page.terminals).filter(({ exitCode }) => exitCode === undefined);
    return running.find((terminal) => terminal.folder === folder)?.id ?? "";
  }
  const live = useLive(hostId, folder, findRunning, { once: true });
  if (live.value !== undefined)
    return <InnerPanel name="terminal" start={{ host: hostId, folder, terminal: live.value }} />;
  return (
    <OnHost hostId={hostId} what="a terminal">
      <Unread what="its terminals" live={live} />
    </OnHost>
  );
}
