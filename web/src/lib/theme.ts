import { stored } from "./stored";

export type Theme = "system" | "dark" | "light";

export const useTheme = stored<{ theme: Theme }>("theme", { theme: "system" });

export function followTheme(): void {
  const apply = () => document.documentElement.setAttribute("data-theme", useTheme.getState().theme);
  useTheme.subscribe(apply);
  apply();
}
