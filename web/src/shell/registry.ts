/** The kinds of panel that manifests declare. `PanelEntry` in truss_api/manifest.py describes each field. */

import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import { isOperator } from "@/api/device";
import { onDemand } from "./onDemand";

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

export function registerPanels(entries: PanelEntry[]): void {
  for (const entry of entries) {
    if (kinds.has(entry.name)) throw new Error(`Two manifests declare a panel named "${entry.name}".`);
    kinds.set(entry.name, {
      params: [],
      place: "main",
      order: 50,
      ...entry,
      Body: onDemand(entry.load, entry.title),
    });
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
