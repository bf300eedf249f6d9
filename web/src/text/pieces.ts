const PIECE_CHARS = 4000;

/** Cuts text into pieces that are each quick to lay out: after a line where there is one, and never in a character. */
export function pieces(text: string): string[] {
  const found = [];
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + PIECE_CHARS);
    if (start + piece.length < text.length) {
      piece = piece.slice(0, piece.lastIndexOf("\n") + 1) || piece.replace(/[\ud800-\udbff]$/, "");
    }
    found.push(piece);
    start += piece.length;
  }
  return found;
}
