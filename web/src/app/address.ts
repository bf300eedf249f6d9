/** The address bar names the active panel: /NAME?PARAM=VALUE. */

import { type Content, openPanel } from "@/shell/dock";

export function addressOf({ name, params }: Content): string {
  const query = new URLSearchParams(Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return query.size > 0 ? `/${name}?${query}` : `/${name}`;
}

export function openAddress({ pathname, search }: Pick<URL, "pathname" | "search">): void {
  openPanel(pathname.slice(1), Object.fromEntries(new URLSearchParams(search)));
}
