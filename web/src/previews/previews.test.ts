import { SourceMapGenerator } from "source-map-js";
import { expect, test } from "vitest";
import { localAddresses } from "@/text/localAddresses";
import { readNews } from "./messages";
import { sourceOf } from "./source";
import { canTravel, type Move, moved, pathAt, pathMeant, trailFrom } from "./trail";

const heard = (path: string, replaced = false): Move => ({ kind: "heard", path, replaced });

test("a redirect takes the place of what was asked for, so Back is never caught in it", () => {
  const moves: Move[] = [
    heard("/"),
    { kind: "visit", path: "/account" },
    heard("/login"),
    heard("/login"),
    heard("/a"),
  ];
  const trail = moves.reduce(moved, trailFrom("/"));
  expect(trail.paths).toEqual(["/", "/login", "/a"]);
  const back = [{ kind: "travel", by: -1 } as const, heard("/login"), heard("/login?x", true)].reduce(moved, trail);
  expect([pathAt(back), canTravel(back, 1), back.visits]).toEqual(["/login?x", true, 2]);
  expect(moved(back, heard("/b")).paths).toEqual(["/", "/login?x", "/b"]);
  expect(moved(trail, { kind: "travel", by: 1 })).toBe(trail);
});

test.each([
  ["", "/"],
  [" orders/1?a=b#c ", "/orders/1?a=b#c"],
  ["http://localhost:5173/a b", "/a%20b"],
  ["localhost:3000?x", "/?x"],
  ["//example.com/a", "/example.com/a"],
  ["/.//example.com", "/example.com"],
  ["\\\\example.com", "/example.com"],
  ["javascript:alert(1)", "/javascript:alert(1)"],
])("the address %j stays on the preview", (typed, path) => {
  expect(pathMeant(typed)).toBe(path);
});

test.each([
  ["Open http://localhost:5173/.", ["http://localhost:5173/"]],
  ["(localhost:3000/a?b=c), or 0.0.0.0:8000.", ["http://localhost:3000/a?b=c", "http://0.0.0.0:8000"]],
  ["on [::1]:4000/docs, 'https://127.0.0.1:8443'", ["http://[::1]:4000/docs", "https://127.0.0.1:8443"]],
  ["postgres://localhost:5432 me@localhost:22 a.localhost:80 localhost:99999 http://localhost:80@example.com", []],
])("the local addresses in %j", (text, urls) => {
  expect(localAddresses(text).map(({ url }) => url)).toEqual(urls);
});

test("whatever a page sends is bounded and of the right type", () => {
  for (const junk of [null, 3, "ready", {}, { truss: "send" }]) expect(readNews(junk)).toBeUndefined();
  expect(readNews({ truss: "place", path: "/\t/example.com" })).toMatchObject({ path: "/example.com" });
  const picked = { html: `${"x".repeat(2999)}😀${"y".repeat(9999)}`, text: {}, box: { x: Number.NaN, y: "1" } };
  expect(readNews({ truss: "picked", picked })).toMatchObject({
    picked: { page: "/", html: `${"x".repeat(2999)}\ufffd`, text: "", box: { x: 0, y: 0 }, origin: undefined },
  });
});

test("a source is named from the project's folder, and not at all if its map is broken", async () => {
  const mapTo = (source: string) => {
    const map = new SourceMapGenerator();
    map.addMapping({ source, original: { line: 4, column: 2 }, generated: { line: 9, column: 10 } });
    return String(map);
  };
  const compiled = { file: "http://web.localhost/src/App.jsx?t=1", line: 9, column: 11, inside: false };
  expect(await sourceOf({ ...compiled, map: mapTo("App.jsx") }, "/shop")).toBe("src/App.jsx:4");
  expect(await sourceOf({ ...compiled, map: mapTo("file:///shop/app/a b.tsx") }, "/shop")).toBe("app/a b.tsx:4");
  expect(await sourceOf({ ...compiled, map: "<!doctype html>" }, "/shop")).toBe("");
  const told = { file: "/shop/src/Cart.vue", line: 0, column: 0, map: "", inside: true };
  expect(await sourceOf(told, "/shop")).toBe("inside src/Cart.vue");
});
