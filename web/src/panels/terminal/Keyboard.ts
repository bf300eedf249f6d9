import { isUnreachable, reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { newId } from "@/lib/ids";
import { backoff, pause } from "@/lib/waiting";

const LARGEST_WRITE = 64 * 1024;
const PASSING = ["HOST_OFFLINE", "BUSY"];

/** Sends what is typed once and in order, through any cut: one write at a time, each with its offset. */
export class Keyboard {
  private writerId = newId();
  private sent = 0;
  private waiting = new Uint8Array();

  constructor(
    private readonly target: { hostId: string; terminalId: string },
    private readonly closed: AbortSignal,
    private readonly onRefused: (error: unknown) => void,
  ) {}

  type(bytes: Uint8Array): void {
    const idle = this.waiting.length === 0;
    const joined = new Uint8Array(this.waiting.length + bytes.length);
    joined.set(this.waiting);
    joined.set(bytes, this.waiting.length);
    this.waiting = joined;
    if (idle) void this.drain();
  }

  private async drain(): Promise<void> {
    let failures = 0;
    while (this.waiting.length > 0 && !this.closed.aborted) {
      const data = this.waiting.subarray(0, LARGEST_WRITE);
      try {
        await hub.terminals.writeTerminal({ ...this.target, writerId: this.writerId, offset: BigInt(this.sent), data });
        this.sent += data.length;
        this.waiting = this.waiting.subarray(data.length);
        failures = 0;
      } catch (error) {
        if (isUnreachable(error) || PASSING.includes(reasonOf(error))) await pause(backoff(++failures), this.closed);
        else this.giveUp(error);
      }
    }
  }

  private giveUp(error: unknown): void {
    this.waiting = new Uint8Array();
    this.writerId = newId();
    this.sent = 0;
    this.onRefused(error);
  }
}
