import { Code, ConnectError } from "@connectrpc/connect";
import { afterEach, expect, test, vi } from "vitest";
import { retryMutations } from "./retry";

afterEach(() => vi.useRealTimers());

/** Makes a change of which each attempt fails after `ms`, until `failures` have. Gives the attempts' request ids. */
async function attempts(ms: number, failures: number): Promise<string[]> {
  vi.useFakeTimers();
  const ids: string[] = [];
  const call = retryMutations(async ({ message }) => {
    if (ids.push((message as unknown as { requestId: string }).requestId) > failures) return {} as never;
    await new Promise((resolve) => setTimeout(resolve, ms));
    throw new ConnectError("no answer", Code.Canceled);
  });
  const request = { stream: false, message: { requestId: "" }, signal: new AbortController().signal };
  await Promise.all([call(request as never), vi.runAllTimersAsync()]);
  return ids;
}

test("a slow change is waited for under one id, however long it takes", async () => {
  const ids = await attempts(90_000, 10);
  expect([ids.length, new Set(ids).size]).toEqual([11, 1]);
});

test("a hub that stays away is given up", async () => {
  await expect(attempts(10, 1000)).rejects.toThrow("no answer");
});
