/** Filtering short lists by what a person types. */

const plain = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

/** Whether each word of the query is somewhere in the text, whatever its case and accents. */
export function hasWords(text: string, query: string): boolean {
  const within = plain(text);
  return plain(query)
    .split(/\s+/)
    .every((word) => within.includes(word));
}

/** Lower is better: the very title, its start, any part of it, its words in any order, or none of these. */
export function closeness(title: string, query: string): number {
  const [have, want] = [plain(title), plain(query)];
  return [have === want, have.startsWith(want), have.includes(want), hasWords(title, query), true].indexOf(true);
}
