/** Working with model calls. A figure that nobody reported stays undefined, and is never shown as 0. */

import { CallService } from "@proto/call_pb";
import type { Call, Item } from "@proto/item_pb";
import { useIsOperator } from "@/api/device";
import { clientOf } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { compact, millis, percent } from "@/lib/format";

export const callService = clientOf(CallService);

export interface CallItem {
  item: Item;
  call: Call;
  /** From 1, in the order that they began. */
  number: number;
  start: number;
}

export function callsIn(items: readonly Item[]): CallItem[] {
  return items
    .flatMap((item) =>
      item.kind.case === "call"
        ? { item, call: item.kind.value, start: millis(item.kind.value.startTime ?? item.createTime) }
        : [],
    )
    .sort((a, b) => a.start - b.start)
    .map((each, index) => ({ ...each, number: index + 1 }));
}

export function sum(values: readonly (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? known.reduce((total, value) => total + value) : undefined;
}

/** The whole prompt, cached or not. */
export const promptTokens = (call: Call) => sum([call.inputTokens, call.cachedTokens, call.cacheWriteTokens]);

/** Among the calls that say how much was cached. */
export function cacheHitRate(calls: readonly Call[]): string | undefined {
  const telling = calls.filter((call) => call.cachedTokens !== undefined);
  const prompt = sum(telling.map(promptTokens));
  return prompt ? percent((sum(telling.map((call) => call.cachedTokens)) ?? 0) / prompt) : undefined;
}

export const tokens = (count: number | undefined) => (count === undefined ? undefined : compact(count));

/** Only an operator is given it. */
export function useCallDetail(sessionId: string, call: Call | undefined) {
  const operator = useIsOperator();
  return useRequest((operator && call?.exchangeId) || null, (signal) =>
    callService.getCallDetail({ sessionId, callId: call?.id }, { signal }),
  );
}
