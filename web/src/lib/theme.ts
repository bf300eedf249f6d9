import { stored } from "./stored";

export const THEMES = { system: "System", dark: "Dark", light: "Light" };
export type Theme = keyof typeof THEMES;

export const useTheme = stored<{ theme: Theme }>("theme", { theme: "system" });

export function followTheme(): void {
  const apply = () => document.documentElement.setAttribute("data-theme", useTheme.getState().theme);
  useTheme.subscribe(apply);
  apply();
}

/** For what paints with colours of its own, not with the style sheet's. Gives the way to stop. */
export function onColorsChanged(changed: () => void): () => void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const unsubscribe = useTheme.subscribe(changed);
  system.addEventListener("change", changed);
  return () => {
    unsubscribe();
    system.removeEventListener("change", changed);
  };
}
