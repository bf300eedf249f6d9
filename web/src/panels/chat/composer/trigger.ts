/** A word before the caret that can be completed. */
export interface Trigger {
  sign: "@" | "/" | "#";
  query: string;
  /** Of the sign, in the text. */
  start: number;
}

/** `#` with the start of a number or a word, or the address of an issue or a pull request. */
const TICKET = /(?<![^\s([{])(?:#([\p{L}\d_-]*)|https?:\/\/\S+\/(?:issues|pulls?|merge_requests)\/\d+\/?)$/u;

/** A command is only one at the very start, and an `@` inside a word, as in a mail address, is no mention. */
export function triggerAt(text: string, caret: number): Trigger | undefined {
  const before = text.slice(Math.max(caret - 300, 0), caret);
  if (before.length === caret && /^\/[^\s/]*$/.test(before)) return { sign: "/", query: before.slice(1), start: 0 };
  const mention = /(?<![^\s([{])@(?:"([^"\n]*)|([^\s"]*))$/.exec(before);
  if (mention) return { sign: "@", query: mention[1] ?? mention[2] ?? "", start: caret - mention[0].length };
  const ticket = TICKET.exec(before);
  return ticket ? { sign: "#", query: ticket[1] ?? ticket[0], start: caret - ticket[0].length } : undefined;
}

/** As the node reads mentions: a path with a space is quoted. A folder's is left open, to go on into it. */
export function mentionOf(path: string): string {
  const quote = /\s/.test(path) ? '"' : "";
  return path.endsWith("/") && !quote ? `@${path}` : `@${quote}${path}${quote} `;
}
