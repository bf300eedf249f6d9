/** A README sizes and centres its images with HTML, which is otherwise shown as text. */

const TAG = /<\/?(p|div|center|a|picture|source|img|br)\b[^<>]*>/gi;
const HARMLESS = ["src", "srcset", "alt", "title", "width", "height", "align", "href", "media", "target", "loading"];

export interface HtmlImage {
  src: string;
  alt: string;
  width?: number;
  /** Of the link round it. */
  href: string;
}

/** Empty unless the HTML holds images and nothing else, so that drawing them in its place hides nothing. */
export function imagesIn(html: string): HtmlImage[] {
  if (!/<img\b/i.test(html) || html.replace(TAG, "").trim()) return [];
  // Such a document runs and loads nothing.
  const { body } = new DOMParser().parseFromString(html, "text/html");
  const attributes = [...body.querySelectorAll("*")].flatMap((element) => element.getAttributeNames());
  if (attributes.some((name) => !HARMLESS.includes(name))) return [];
  return [...body.querySelectorAll("img")].map((image) => ({
    src: image.getAttribute("src") ?? "",
    alt: image.alt,
    width: Number(image.getAttribute("width")?.replace(/px$/, "")) || undefined,
    href: image.closest("a")?.getAttribute("href") ?? "",
  }));
}
