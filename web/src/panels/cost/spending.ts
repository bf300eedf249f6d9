import { CostService, type Spend } from "@proto/cost_pb";
import { useEffect } from "react";
import { create } from "zustand";
import { clientOf } from "@/api/hub";
import { sessions, useTable } from "@/data/tables";
import { type Request, useRequest } from "@/data/useRequest";
import { useNow } from "@/lib/useNow";
import { costOf } from "@/sessions/status";

export const costs = clientOf(CostService);
export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const SETTLE_MS = 1000;
const REFRESH_MS = 60_000;

const useEdits = create(() => 0);

/** For a change that this page made, such as of a price: every figure is read again. */
export const costsChanged = () => useEdits.setState((count) => count + 1);

/** A read that is made again soon after any chat's cost or turn moves, and as the day goes on. */
export function useCostRequest<T>(key: string, read: (signal: AbortSignal) => Promise<T>): Request<T> {
  const request = useRequest(key, read);
  const { rows, loaded } = useTable(sessions);
  const state = loaded && rows.map((session) => `${session.costUsd}${session.activeTurnId}`).join();
  const now = useNow(REFRESH_MS);
  useEffect(() => {
    const timer = state && now ? setTimeout(request.reload, SETTLE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [state, now, request.reload]);
  useEffect(() => useEdits.subscribe(request.reload), [request.reload]);
  return request;
}

/** One with ~ is partly from list or given prices, and one with + leaves out calls whose price nobody knows. */
export function amountOf(spend: Spend | undefined): string {
  if (spend?.usd === undefined) return spend?.calls ? "unknown" : "$0.00";
  return costOf({ costUsd: spend.usd, costEstimated: spend.estimatedUsd > 0 }) + (spend.unpricedCalls ? "+" : "");
}

/** `day` is that day's start in UTC. */
export const dayInWords = (day: Date) =>
  day.toLocaleDateString(undefined, {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    timeZone: "UTC",
  });
