/** What can be done with a preview. Its bar, its menu and the palette offer the same. */

import { type Preview, PreviewState } from "@proto/preview_pb";
import {
  ArrowLeft,
  ArrowRight,
  ExternalLink,
  type LucideIcon,
  Monitor,
  MousePointerClick,
  Play,
  RotateCcw,
  RotateCw,
  Smartphone,
  Square,
  SquareTerminal,
} from "lucide-react";
import { useEffect, useState } from "react";
import { hosts, useRow } from "@/data/tables";
import { usePage } from "@/lib/page";
import type { Command } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { usePanel } from "@/shell/panel";
import { useMutation } from "@/ui/useMutation";
import { previewService } from "./api";
import { type Size, useSize } from "./kept";
import { openInTab } from "./open";
import type { Place } from "./place";
import { canTravel, type Move, pathAt, type Trail } from "./trail";
import { isOffered, isUp } from "./words";

export type PreviewCommand = Command & { icon: LucideIcon; disabled?: boolean };

function command(title: string, icon: LucideIcon, run: () => unknown, enabled = true): PreviewCommand {
  return { title, icon, run, group: "This preview", disabled: !enabled };
}

export type Server = ReturnType<typeof useServer>;

/** Long enough for the hub's news to catch up with the person. */
const ARRIVAL_MS = 10_000;

/** True for a little while after the pane comes into view, or its host comes back. */
function useJustArrived(online: boolean): boolean {
  const inView = usePanel().visible;
  const present = usePage((page) => page.visible) && inView && online;
  const [settled, setSettled] = useState(false);
  useEffect(() => {
    setSettled(false);
    const timer = present ? setTimeout(setSettled, ARRIVAL_MS, true) : undefined;
    return () => clearTimeout(timer);
  }, [present]);
  return present && !settled;
}

/** Coming to a preview starts it, unless somebody stopped it. A pane that is only left open keeps none alive. */
export function useServer(preview: Preview, place: Place) {
  const { id: previewId, name, hostId, terminalId } = preview;
  const online = useRow(hosts, hostId)?.online ?? false;
  const { busy, error, run } = useMutation();
  const start = (restart = false) => run(() => previewService.startPreview({ place, name, restart }));
  const stop = () => run(() => previewService.stopPreview({ previewId }));
  const asleep = preview.state === PreviewState.STOPPED && (preview.dormant || !preview.startTime);
  const waking = useJustArrived(online) && asleep;
  useEffect(() => void (waking && start()), [waking]);

  const showTerminal = () => openPanel("terminal", { host: hostId, terminal: terminalId });
  const commands = [
    command(`Start ${name}`, Play, () => start(), !isUp(preview)),
    command(`Restart ${name}`, RotateCcw, () => start(true), isUp(preview)),
    command(`Stop ${name}`, Square, stop, isUp(preview)),
    command("Open its log as a terminal", SquareTerminal, showTerminal, terminalId !== ""),
  ];
  const offered = online && !isOffered(preview) ? commands.filter(({ disabled }) => !disabled) : [];
  return { commands: offered, start: () => start(), busy, error, online, waking };
}

interface Browser {
  preview: Preview;
  trail: Trail;
  move: (move: Move) => void;
  reload: () => void;
  canPoint: boolean;
  point: () => void;
}

export type Browsing = ReturnType<typeof browsingCommands>;

export function browsingCommands({ preview, trail, move, reload, canPoint, point }: Browser) {
  const running = preview.state === PreviewState.RUNNING;
  const travel = (title: string, icon: LucideIcon, by: number) =>
    command(title, icon, () => move({ kind: "travel", by }), running && canTravel(trail, by));
  const toggle = (asked: Size) => () => useSize.setState(({ size }) => ({ size: size === asked ? "fit" : asked }));
  return {
    back: travel("Back", ArrowLeft, -1),
    forward: travel("Forward", ArrowRight, 1),
    reload: command("Reload the page", RotateCw, reload, running),
    point: command("Point at something", MousePointerClick, point, canPoint),
    phone: command("Phone size", Smartphone, toggle("phone")),
    desktop: command("Desktop size", Monitor, toggle("desktop")),
    tab: command("Open in a tab", ExternalLink, () => openInTab(preview.id, pathAt(trail)), running),
  };
}
