import type { TerminalOutput, TerminalSize } from "@proto/terminal_pb";
import { FitAddon } from "@xterm/addon-fit";
import { SearchAddon } from "@xterm/addon-search";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal as Xterm } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { followOutput } from "@/data/link";
import { onColorsChanged } from "@/lib/theme";
import { commandForKey } from "@/shell/commands";
import { toast } from "@/ui/Toasts";
import { terminalColors } from "./colors";
import { Keyboard } from "./Keyboard";

export const FONT = { fontFamily: '"JetBrains Mono Variable", monospace', fontSize: 12 };
/** With this many bytes not yet drawn it stops reading. The node keeps a bounded scrollback, so nothing piles up. */
const MOST_UNDRAWN = 1024 * 1024;
const FULL_RESET = "\x1bc";
/** What xterm.js itself answers when a program asks about it, after the escape that starts it. */
const ANSWER = /^(\[[?>]?[\d;]*([cRnt]|\$y)$|[\]P].)/;

/** One client's view of a terminal. */
export class Screen {
  readonly xterm = new Xterm({
    ...FONT,
    lineHeight: 1.2,
    scrollback: 10_000,
    minimumContrastRatio: 4.5,
    allowProposedApi: true,
  });
  readonly search = new SearchAddon();
  private readonly fitter = new FitAddon();
  private readonly closed = new AbortController();
  private readonly keyboard: Keyboard;
  private offset = 0n;
  private undrawn = 0;
  private replaying = 0;
  private visible = false;
  private ended = false;
  private unfollow?: () => void;
  private resizing = Promise.resolve();
  private resizes = 0;

  constructor(
    box: HTMLElement,
    private readonly target: { hostId: string; terminalId: string },
    private readonly onEnded: () => void,
  ) {
    const { xterm } = this;
    this.keyboard = new Keyboard(target, this.closed.signal, (error) => this.ended || toast(messageOf(error)));
    for (const addon of [this.fitter, this.search, new Unicode11Addon(), new WebLinksAddon()]) xterm.loadAddon(addon);
    xterm.unicode.activeVersion = "11";
    xterm.options.theme = terminalColors();
    xterm.attachCustomKeyEventHandler((event) => this.isForProgram(event));
    xterm.onData((text) => this.send(text));
    xterm.onBinary((text) => this.keyboard.type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    xterm.open(box);
    xterm.textarea?.addEventListener("focus", () => this.fit());

    const observer = new ResizeObserver(() => this.fit());
    observer.observe(box);
    const stopColors = onColorsChanged(() => {
      xterm.options.theme = terminalColors();
    });
    this.closed.signal.addEventListener("abort", () => {
      observer.disconnect();
      stopColors();
    });
  }

  /** Behind another tab it reads nothing, and it catches up when it is back. */
  setVisible(visible: boolean): void {
    this.visible = visible;
    this.fit();
    this.adjustFollowing();
  }

  /** Takes the size that another client set, since that is what the program draws for. Focus claims it back. */
  adopt({ columns, rows }: Pick<TerminalSize, "columns" | "rows">): void {
    const inUse = document.hasFocus() && document.activeElement === this.xterm.textarea;
    if (this.resizes === 0 && !inUse) this.xterm.resize(columns, rows);
  }

  dispose(): void {
    this.closed.abort();
    this.adjustFollowing();
    this.xterm.dispose();
  }

  private fit(): void {
    if (!this.visible || !this.xterm.element?.parentElement?.clientHeight) return;
    this.fitter.fit();
    const serial = ++this.resizes;
    this.resizing = this.resizing.then(async () => {
      if (serial !== this.resizes) return;
      const size = { columns: this.xterm.cols, rows: this.xterm.rows };
      // One that is lost is made good at the next focus.
      if (!this.ended) await hub.terminals.resizeTerminal({ ...this.target, size }).catch(console.info);
      if (serial === this.resizes) this.resizes = 0;
    });
  }

  private adjustFollowing(): void {
    const keepingUp = this.unfollow ? this.undrawn < MOST_UNDRAWN : this.undrawn === 0;
    if (this.visible && keepingUp && !this.ended && !this.closed.signal.aborted) {
      const position = () => ({ ...this.target, offset: this.offset });
      this.unfollow ??= followOutput({ position, take: (output) => this.draw(output) });
    } else {
      this.unfollow?.();
      this.unfollow = undefined;
    }
  }

  private draw({ offset, data, reset, modes, replay, ended }: TerminalOutput): void {
    if (reset) {
      this.xterm.write(FULL_RESET);
      this.xterm.write(modes);
    }
    this.offset = offset + BigInt(data.length);
    this.undrawn += data.length;
    this.replaying += Number(replay);
    this.xterm.write(data, () => {
      this.undrawn -= data.length;
      this.replaying -= Number(replay);
      this.adjustFollowing();
    });
    this.ended = ended;
    if (ended) this.onEnded();
    this.adjustFollowing();
  }

  /** A query that is old has been answered, and a new one is left to the window in use: a program expects one answer. */
  private send(text: string): void {
    const answer = text.startsWith("\x1b") && ANSWER.test(text.slice(1));
    if (this.ended || (answer && (this.replaying > 0 || !document.hasFocus()))) return;
    this.keyboard.type(new TextEncoder().encode(text));
  }

  /** Control with a key is the program's, but for copy and paste. The workspace keeps its other shortcuts. */
  private isForProgram(event: KeyboardEvent): boolean {
    const control = event.ctrlKey && !event.altKey && !event.metaKey;
    if (control && event.code === "KeyC" && this.xterm.hasSelection()) {
      event.preventDefault();
      document.execCommand("copy");
      this.xterm.clearSelection();
      return false;
    }
    if (control && event.shiftKey && event.code === "KeyV") return false;
    return (control && !event.shiftKey) || event.key === "Escape" || !commandForKey(event);
  }
}
