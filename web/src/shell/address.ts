/** The address bar names the active panel: /NAME?PARAM=VALUE. */

import type { Content } from "./dock";

export function addressOf({ name, params }: Content): string {
  const query = new URLSearchParams(Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return query.size > 0 ? `/${name}?${query}` : `/${name}`;
}

export function contentAt({ pathname, search }: Pick<URL, "pathname" | "search">): Content {
  return { name: pathname.replace(/^\/|\/$/g, ""), params: Object.fromEntries(new URLSearchParams(search)) };
}
