/**
 * Keeps a slip of the hand from counting. For a moment, a control ignores presses if it has just been pressed, or has
 * just appeared or moved under the pointer. One that the pointer went to takes a press at once.
 *
 * Controls need do nothing for this. One that is meant to be pressed in quick succession has `data-repeats`, or stands
 * inside an element that has. One that comes to act on something else takes a new `key`.
 */

import { useLayoutEffect, useRef } from "react";

/** As long as a double click may take. */
const MOMENT_MS = 500;

const ROLES = ["button", "menuitem", "menuitemradio", "option", "tab", "treeitem"].map((role) => `[role=${role}]`);
const CONTROL = ["button", "a[href]", "summary", "[type=checkbox]", "[type=radio]", ...ROLES].join();
/** A second press on a toggle takes back the first, in plain sight. */
const REPEATING = "[data-repeats], [data-repeats] *, [aria-expanded], [aria-pressed], [role=tab]";
/** A press on it closes the dialog. */
const SCRIM = ".dialog-scrim";
const FIELD = "input, textarea, [contenteditable]";
const MODIFIERS = ["Alt", "Control", "Meta", "Shift"];

/** Where the pointer rests, or the finger last was. */
let pointer: { x: number; y: number; over?: Element } | undefined;
let deaf: { control: Element; until: number } | undefined;
let unmark = () => {};
/** The last time that anything may have moved, and the frame that will look at it. */
const stir = { time: 0, frame: 0 };
let press = { time: 0, key: "", slipped: false };
/** What the keys last went to. */
let struck: EventTarget | null = null;

function controlAt(x: number, y: number): Element | undefined {
  const element = document.elementFromPoint(x, y);
  return element?.matches(SCRIM) ? element : (element?.closest(CONTROL) ?? undefined);
}

/** Whatever reads the page, as a screen reader or a test does, is told so, and can wait. */
function deafen(control: Element, since: number): void {
  hear();
  deaf = { control, until: since + MOMENT_MS };
  if (control.matches(`${SCRIM}, [aria-disabled]`)) return;
  control.ariaDisabled = "true";
  const timer = setTimeout(() => unmark(), deaf.until - performance.now());
  unmark = () => {
    clearTimeout(timer);
    control.ariaDisabled = null;
    unmark = () => {};
  };
}

function hear(): void {
  deaf = undefined;
  unmark();
}

const isDeaf = (control: unknown, time: number) => !!deaf && deaf.control === control && time < deaf.until;

/** Notices a control that has come to the pointer. */
function look(time: number): void {
  if (!pointer) return;
  const over = controlAt(pointer.x, pointer.y);
  if (over && over !== pointer.over) deafen(over, time);
  pointer.over = over;
}

function onStir(): void {
  stir.time = performance.now();
  stir.frame ||= requestAnimationFrame(() => {
    stir.frame = 0;
    look(performance.now());
  });
}

function onPointerMove({ clientX: x, clientY: y }: PointerEvent): void {
  look(stir.time);
  const over = controlAt(x, y);
  if (over && over !== deaf?.control) hear();
  pointer = { x, y, over };
}

function onPointerDown(event: PointerEvent): void {
  onPointerMove(event);
  press = { time: event.timeStamp, key: "", slipped: event.button === 0 && isDeaf(pointer?.over, event.timeStamp) };
  dropSlip(event);
}

function dropSlip(event: Event): void {
  if (press.slipped && !press.key) drop(event);
}

function drop(event: Event): void {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onClick(event: MouseEvent): void {
  const control = (event.target as Element).closest(CONTROL);
  const byKey = event.detail === 0;
  // A script's click, or the one that Enter in a field gives a form's button.
  if (byKey && (!event.isTrusted || control !== document.activeElement)) return;
  if (press.slipped && (!byKey || isDeaf(control, event.timeStamp))) drop(event);
  else if (control && !control.matches(REPEATING)) deafen(control, event.timeStamp);
  // A screen reader's next click may come with no press before it.
  press.slipped = false;
}

function onKeyDown(event: KeyboardEvent): void {
  const { key: name, ctrlKey, metaKey, repeat, timeStamp, target } = event;
  if (MODIFIERS.includes(name)) return;
  const key = `${ctrlKey || metaKey ? "Mod+" : ""}${name}`;
  press = { time: timeStamp, key, slipped: repeat || (key === press.key && timeStamp - press.time < MOMENT_MS) };
  // The first Enter passed the focus to a field, where the second would send whatever is written there.
  const strayed = key === "Enter" && press.slipped && target !== struck && (target as Element).matches(FIELD);
  if (strayed) drop(event);
  else struck = target;
  forgetPointer();
}

function onInput(): void {
  struck = document.activeElement;
}

/** What the keys or the wheel bring under the pointer was asked for. */
function forgetPointer(): void {
  pointer = undefined;
}

export function ignoreSlips(): void {
  const first = { capture: true };
  addEventListener("pointermove", onPointerMove, first);
  addEventListener("pointerdown", onPointerDown, first);
  for (const name of ["mousedown", "pointerup", "mouseup"]) addEventListener(name, dropSlip, first);
  addEventListener("click", onClick, first);
  addEventListener("keydown", onKeyDown, first);
  addEventListener("input", onInput, first);
  for (const name of ["wheel", "pointercancel"]) addEventListener(name, forgetPointer, { ...first, passive: true });
  for (const name of ["scroll", "animationend", "transitionend"]) addEventListener(name, onStir, first);
  const watched = {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: ["class", "style", "hidden"],
  };
  new MutationObserver(onStir).observe(document.body, watched);
}

/**
 * For a shortcut that acts on whatever is next, such as the turn at work. Says whether the key being handled is meant
 * for `subject`: it is not, if it was just pressed already, or if another subject was there a moment ago.
 */
export function useAim(subject: string | undefined): () => boolean {
  const replacedAt = useRef(Number.NEGATIVE_INFINITY);
  useLayoutEffect(
    () => () => {
      if (subject) replacedAt.current = performance.now();
    },
    [subject],
  );
  return () => !press.key.startsWith("Mod+") || (!press.slipped && press.time >= replacedAt.current + MOMENT_MS);
}
