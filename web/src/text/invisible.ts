/** Spells out the characters that could hide part of a command or reorder it on screen. */
export function revealed(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2060\ufeff]/gu, (character) => {
    return `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}
