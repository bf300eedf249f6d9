import type { Terminal as Xterm } from "@xterm/xterm";
import { Button } from "@/ui/Button";

const KEYS = { Esc: "\x1b", Tab: "\t", "^C": "\x03", "^D": "\x04" };
const ARROWS = { "←": "D", "↓": "B", "↑": "A", "→": "C" };

/** The keys that a phone's keyboard lacks. Pressing one leaves the focus, and so that keyboard, where it is. */
export function TouchKeys({ xterm }: { xterm: Xterm }) {
  const arrow = (letter: string) => `\x1b${xterm.modes.applicationCursorKeysMode ? "O" : "["}${letter}`;
  const key = (name: string, text: () => string) => (
    <Button key={name} onMouseDown={(event) => event.preventDefault()} onClick={() => xterm.input(text())}>
      {name}
    </Button>
  );
  return (
    <div className="row terminal-keys" data-repeats>
      {Object.entries(KEYS).map(([name, text]) => key(name, () => text))}
      {Object.entries(ARROWS).map(([name, letter]) => key(name, () => arrow(letter)))}
    </div>
  );
}
