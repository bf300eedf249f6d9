/** Addresses that mean "this machine" to whoever wrote them. */

const HOST = String.raw`(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])`;
const WHOLE_HOST = new RegExp(`^${HOST}$`);
/** The sentence's punctuation is no part of it. */
const PATH = /(?:[/?#](?:[^\s<>"'`]*[^\s<>"'`.,;:!?)\]])?)?/.source;
const IN_TEXT = new RegExp(String.raw`(?<![\w./@-])(https?://)?${HOST}:\d{2,5}(?![\w@]|\.\w)${PATH}`, "g");

export const isLocal = (url: string) => URL.canParse(url) && WHOLE_HOST.test(new URL(url).hostname);

/** Each `localhost:3000/orders` in a text, with or without its `http://`. */
export function localAddresses(text: string): { start: number; end: number; url: string }[] {
  return [...text.matchAll(IN_TEXT)]
    .map(({ 0: whole, 1: scheme, index }) => ({
      start: index,
      end: index + whole.length,
      url: scheme ? whole : `http://${whole}`,
    }))
    .filter(({ url }) => isLocal(url));
}
