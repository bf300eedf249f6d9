/** The kinds of panel that manifests declare. `PanelEntry` in truss_api/manifest.py describes each field. */

import type { LucideIcon } from "lucide-react";
import { type ComponentType, createElement, useEffect, useState } from "react";
import { isOperator } from "@/api/device";
import { Loading } from "@/ui/Status";

export type Params = Readonly<Partial<Record<string, string>>>;
export type Place = "main" | "side" | "bottom";
type Body = ComponentType<{ params: Params }>;

export interface PanelEntry {
  name: string;
  title: string;
  icon: LucideIcon;
  load: () => Promise<{ default: Body }>;
  params?: string[];
  place?: Place;
  operator?: boolean;
  listed?: boolean;
  sidebar?: "top" | "panels" | "foot";
  order?: number;
  shortcut?: string;
  startup?: boolean;
}

export type PanelKind = PanelEntry & { params: string[]; place: Place; order: number; Body: Body };

const kinds = new Map<string, PanelKind>();

/** As `lazy`, without Suspense, which would keep even a quick load off the screen for 300 ms. */
function onDemand({ load, title }: PanelEntry): Body {
  let Loaded: Body | undefined;
  return function OnDemand(props) {
    const [outcome, setOutcome] = useState<{ error?: unknown }>();
    useEffect(() => {
      load().then(
        (module) => {
          Loaded = module.default;
          setOutcome({});
        },
        (error) => setOutcome({ error }),
      );
    }, []);
    if (outcome?.error) throw outcome.error;
    return Loaded ? createElement(Loaded, props) : createElement(Loading, { what: title });
  };
}

export function registerPanels(entries: PanelEntry[]): void {
  for (const entry of entries) {
    if (kinds.has(entry.name)) throw new Error(`Two manifests declare a panel named "${entry.name}".`);
    kinds.set(entry.name, { params: [], place: "main", order: 50, ...entry, Body: onDemand(entry) });
  }
}

/** Those that this browser's role may use. */
export function panelKinds(): PanelKind[] {
  const operator = isOperator();
  return [...kinds.values()].filter((kind) => operator || !kind.operator).sort((a, b) => a.order - b.order);
}

export function panelKind(name: string): PanelKind | undefined {
  return panelKinds().find((kind) => kind.name === name);
}

/** Those that a person can open with no params. */
export function listedKinds(): PanelKind[] {
  return panelKinds().filter((kind) => kind.listed || kind.sidebar);
}
