/** For a control that is about to go: gives the focus to what its panel is for, so that it does not fall to the page. */
export function passFocusOn(control: Element | null): void {
  // A keyboard on a screen would cover the chat.
  const field = matchMedia("(pointer: coarse)").matches ? "[role=log]" : ".composer > textarea";
  const panel = control?.closest(".panel");
  panel?.querySelector<HTMLElement>(`${field}, .row-list`)?.focus({ preventScroll: true });
}
