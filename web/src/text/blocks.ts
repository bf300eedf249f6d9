import { Lexer, type Token } from "marked";

/** Inline syntax can take quadratic time to read, so a longer paragraph stays as it was written. */
export const LONGEST_PARAGRAPH = 8000;

class BoundedLexer extends Lexer {
  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.length <= LONGEST_PARAGRAPH) return super.inlineTokens(source, tokens);
    tokens.push({ type: "text", raw: source, text: source });
    return tokens;
  }
}

function lex(source: string): Token[] {
  try {
    return new BoundedLexer({ gfm: true }).lex(source);
  } catch {
    // Nested deeper than the stack allows.
    return [{ type: "code", raw: source, text: source }];
  }
}

/** Reads Markdown that grows at its end. A block that can no longer change is read once and keeps its identity. */
export class BlockReader {
  private settled: Token[] = [];
  private settledSource = "";

  read(text: string): Token[] {
    const source = text.replace(/\r\n?/g, "\n");
    // A link's definition changes blocks before it.
    if (!source.startsWith(this.settledSource) || /^ {0,3}\[.+\]:/m.test(source)) {
      this.settled = [];
      this.settledSource = "";
    }
    const rest = source.slice(this.settledSource.length);
    const tokens = lex(rest);
    const blocks = [...this.settled, ...tokens];

    // What comes next may still join the last block to the one before, as "2" does on becoming "2. item".
    const starts = tokens.flatMap((token, index) =>
      tokens[index - 1]?.type === "space" && token.type !== "space" ? [index] : [],
    );
    const done = tokens.slice(0, starts.at(-2) ?? 0);
    const doneSource = done.map((token) => token.raw).join("");
    if (rest.startsWith(doneSource)) {
      this.settled.push(...done);
      this.settledSource += doneSource;
    }
    return blocks;
  }
}
