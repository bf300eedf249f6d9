// What the agent is told of an element.

const LONGEST_TEXT = 500;
const LONGEST_HTML = 3000;
const LONGEST_ATTRIBUTE = 200;

const cut = (/** @type {string} */ text, /** @type {number} */ most) =>
  text.length > most ? `${text.slice(0, most - 1)}…` : text;

/**
 * Tells it from its siblings.
 * @param {Element} element
 */
function selectorStep(element) {
  const [id, testId] = ["id", "data-testid"].map((name) => element.getAttribute(name));
  const classes = [...element.classList].filter((name) => name === CSS.escape(name)).slice(0, 2);
  let step = CSS.escape(element.localName);
  if (id) step += `#${CSS.escape(id)}`;
  else if (testId) step += `[data-testid="${CSS.escape(testId)}"]`;
  else step += classes.map((name) => `.${name}`).join("");
  const siblings = [...(element.parentNode?.children ?? [])];
  const alike = siblings.filter((other) => other.matches(step));
  return alike.length > 1 ? `${step}:nth-child(${siblings.indexOf(element) + 1})` : step;
}

/**
 * As short as will match it alone. `>>>` leads into a shadow tree.
 * @param {Element} element
 * @returns {string}
 */
function selectorOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  let selector = selectorStep(element);
  for (let outer = element.parentElement; outer; outer = outer.parentElement) {
    if (root.querySelectorAll(selector).length === 1) break;
    selector = `${selectorStep(outer)} > ${selector}`;
  }
  return root instanceof ShadowRoot ? `${selectorOf(root.host)} >>> ${selector}` : selector;
}

/**
 * Without scripts, styles, or the values of passwords and hidden fields.
 * @param {Element} element
 */
function htmlOf(element) {
  // A copy in a document that has no window loads and runs nothing.
  const copy = document.implementation.createHTMLDocument().importNode(element, true);
  for (const each of [copy, ...copy.querySelectorAll("*")]) {
    if (each.matches("script, style")) each.replaceChildren();
    if (each.matches("[type=password], [type=hidden], [autocomplete*=password]")) each.removeAttribute("value");
    for (const name of ASTRO_NOTES) each.removeAttribute(name);
  }
  const longValue = new RegExp(`(="[^"]{${LONGEST_ATTRIBUTE}})[^"]+"`, "g");
  return cut(copy.outerHTML.replace(longValue, '$1…"'), LONGEST_HTML);
}

/** @param {Element} element */
async function describe(element) {
  // biome-ignore lint/performance/useDomNodeTextContent: only what the person can see is meant
  const text = element instanceof HTMLElement ? element.innerText : element.textContent;
  return {
    page: location.pathname + location.search + location.hash,
    selector: selectorOf(element),
    text: cut((text ?? "").replace(/\s+/g, " ").trim(), LONGEST_TEXT),
    html: htmlOf(element),
    box: element.getBoundingClientRect().toJSON(),
    // The rest is of use without it.
    origin: await originOf(element).catch(() => undefined),
  };
}
