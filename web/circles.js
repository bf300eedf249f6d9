/**
 * Fails if the files and folders in any one folder of src/ import each other, directly or round a circle.
 * Imports of types and imports on demand count too. A circle of files in different folders is one of those folders.
 */

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const SOURCES = fileURLToPath(new URL("src", import.meta.url));
const IMPORT = /\b(?:from |import |import\(\s*)"((?:@|\.\.?)\/[^"]+)"/g;
const EXTENSION = /\.tsx?$/;

const files = readdirSync(SOURCES, { recursive: true }).filter((path) => EXTENSION.test(path));
const modules = new Map(files.map((file) => [file.replace(EXTENSION, ""), file]));

/** The two files or folders, side by side, that hold these two files. */
function siblings(from, to) {
  const paths = [from.split("/"), to.split("/")];
  const depth = paths[0].findIndex((name, index) => name !== paths[1][index]);
  return paths.map((names) => names.slice(0, depth + 1).join("/"));
}

/** For each file or folder, the siblings that it imports, each with one import as an example. */
const imports = new Map();
for (const file of files) {
  for (const [, name] of readFileSync(join(SOURCES, file), "utf8").matchAll(IMPORT)) {
    const path = name.startsWith("@/") ? name.slice(2) : join(dirname(file), name);
    const imported = modules.get(path.replace(EXTENSION, ""));
    if (!imported) continue;
    const [from, to] = siblings(file, imported);
    if (!imports.has(from)) imports.set(from, new Map());
    imports.get(from).set(to, `${file} imports ${imported}`);
  }
}

const visited = new Set();

/** `trail` is the way by which `name` was reached. */
function visit(name, trail) {
  if (trail.includes(name)) {
    const circle = trail.slice(trail.indexOf(name));
    const steps = circle.map((from, index) => imports.get(from).get(circle[index + 1] ?? name));
    console.error([`A circle of imports: ${circle.join(", ")}`, ...steps].join("\n  "));
    process.exitCode = 1;
  } else if (!visited.has(name)) {
    visited.add(name);
    for (const next of imports.get(name)?.keys() ?? []) visit(next, [...trail, name]);
  }
}

for (const name of imports.keys()) visit(name, []);
