import { parse } from "smol-toml";
import type { Plugin } from "vite";

interface Entry {
  icon: string;
  component: string;
  setup?: string;
}

const pascal = (name: string) => name.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());

/** Turns a `truss-plugin.toml` into a module that runs each `setup` and exports the panels, their code not yet loaded. */
export function panelManifests(): Plugin {
  return {
    name: "panel-manifests",
    transform: {
      filter: { id: /truss-plugin\.toml$/ },
      handler(text) {
        const entries = (parse(text).panel ?? []) as unknown as Entry[];
        const beside = (file: string) => JSON.stringify(`./${file}`);
        const imports = entries.flatMap(({ icon, setup }, index) => [
          `import { ${pascal(icon)} as icon${index} } from "lucide-react";`,
          setup ? `import ${beside(setup)};` : "",
        ]);
        const panels = entries.map(
          ({ component, setup: _, ...entry }, index) =>
            `{ ...${JSON.stringify(entry)}, icon: icon${index}, load: () => import(${beside(component)}) }`,
        );
        return { code: `${imports.join("\n")}\nexport default [${panels.join(", ")}];`, map: null, moduleType: "js" };
      },
    },
  };
}
