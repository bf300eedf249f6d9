// "Point at something": the page takes no input, and the pointer or the keys choose one of its elements.

const WITHHELD = [
  ...["pointerdown", "mousedown", "mouseup", "click", "dblclick", "auxclick", "contextmenu", "touchend"],
  ...["keyup", "dragstart"],
];
const SHOWN_WITHOUT_TEXT = "a, button, input, select, textarea, img, svg, video, canvas, iframe";

let mode = "using";
/** @type {Element | undefined} */
let aimedAt;
/** @type {HTMLElement | undefined} */
let outline;

/** @param {string} next As `Mode` in web/src/previews/messages.ts. */
function setMode(next) {
  if (next !== "marked") aimedAt = undefined;
  mode = next;
  if (mode === "using" || outline) return;
  // As a popover it lies over the app's dialogs. Its style is set piece by piece, which every policy allows.
  outline = Object.assign(document.createElement("truss-outline"), { popover: "manual" });
  Object.assign(outline.style, { all: "initial", position: "fixed", pointerEvents: "none", borderRadius: "3px" });
  Object.assign(outline.style, { outline: "2px solid #8250ee", outlineOffset: "1px", background: "#8250ee1a" });
  document.documentElement.append(outline);
  outline.showPopover();
  drawOutline(outline);
}

/**
 * Each frame, so that it follows an element that scrolls or moves.
 * @param {HTMLElement} drawn
 */
function drawOutline(drawn) {
  if (mode === "using") {
    drawn.remove();
    outline = undefined;
    return;
  }
  const box = aimedAt?.getBoundingClientRect();
  drawn.style.visibility = aimedAt?.isConnected ? "visible" : "hidden";
  for (const side of /** @type {const} */ (["left", "top", "width", "height"])) drawn.style[side] = `${box?.[side]}px`;
  requestAnimationFrame(() => drawOutline(drawn));
}

/**
 * The next element with something of its own to show. The first is one that is in view.
 * @param {1 | -1} step
 */
function nextStop(step) {
  const hasText = (/** @type {Element} */ { childNodes }) =>
    [...childNodes].some((node) => node instanceof Text && node.data.trim());
  const stops = [...document.querySelectorAll("body *")].filter(
    (each) => each === aimedAt || ((each.matches(SHOWN_WITHOUT_TEXT) || hasText(each)) && each.getClientRects().length),
  );
  if (!aimedAt) return stops.find((each) => each.getBoundingClientRect().top >= 0);
  return stops.at((stops.indexOf(aimedAt) + step) % stops.length);
}

/** @param {KeyboardEvent} event */
function aimByKey({ key, shiftKey }) {
  if (key === "ArrowDown" || (key === "Tab" && !shiftKey)) return nextStop(1);
  if (key === "ArrowUp" || key === "Tab") return nextStop(-1);
  if (key === "ArrowLeft") return aimedAt === document.body ? undefined : aimedAt?.parentElement;
  if (key === "ArrowRight") return aimedAt?.firstElementChild;
}

/** @param {(news: object) => void} tell */
function listenForPointing(tell) {
  async function pick() {
    if (!aimedAt) return;
    mode = "marked";
    tell({ truss: "picked", picked: await describe(aimedAt) });
  }
  const aimAtTarget = (/** @type {Event} */ event) => {
    aimedAt = event.composedPath().find((each) => each instanceof Element);
  };
  /**
   * This script comes first, so it hears each event before the app can.
   * @param {string} name
   * @param {(event: any) => void} [act]
   */
  function withhold(name, act) {
    const hear = (/** @type {Event} */ event) => {
      if (mode === "using" || !event.isTrusted) return;
      // The browser keeps its own shortcuts.
      if (event instanceof KeyboardEvent && (event.ctrlKey || event.metaKey)) return;
      event.stopImmediatePropagation();
      if (event.cancelable) event.preventDefault();
      act?.(event);
    };
    addEventListener(name, hear, { capture: true });
  }

  for (const name of WITHHELD) withhold(name);
  withhold("pointermove", (event) => mode === "pointing" && aimAtTarget(event));
  // A finger that scrolls ends in "pointercancel".
  withhold("pointerup", (event) => {
    if (mode !== "pointing" || event.button !== 0) return;
    aimAtTarget(event);
    void pick();
  });
  withhold("keydown", (event) => {
    if (event.key === "Escape") tell({ truss: "escaped" });
    if (mode !== "pointing") return;
    if (event.key === "Enter" || event.key === " ") return void pick();
    const next = aimByKey(event);
    next?.scrollIntoView({ block: "nearest" });
    aimedAt = next ?? aimedAt;
  });
}
