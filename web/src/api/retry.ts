import type { Interceptor } from "@connectrpc/connect";
import { newId } from "@/lib/ids";
import { backoff, pause } from "@/lib/waiting";
import { isUnreachable } from "./errors";

const ATTEMPT_MS = 90_000;
const PATIENCE_MS = 60_000;

/**
 * Gives each mutation a `request_id`, unless its caller did, and repeats it under that id while the hub is away. One
 * that is only slow is never given up, since it goes on regardless: each repeat waits for that same run.
 */
export const retryMutations: Interceptor = (next) => async (request) => {
  if (request.stream) return next(request);
  const { message, signal } = request;
  const attempt = () => next({ ...request, signal: AbortSignal.any([signal, AbortSignal.timeout(ATTEMPT_MS)]) });
  if (!("requestId" in message)) return attempt();

  message.requestId ||= newId();
  let deadline: number | undefined;
  for (let failures = 1; ; failures++) {
    const started = Date.now();
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() - started > PATIENCE_MS) deadline = undefined;
      deadline ??= Date.now() + PATIENCE_MS;
      if (!isUnreachable(error) || signal.aborted || Date.now() > deadline) throw error;
      await pause(backoff(failures), signal);
    }
  }
};
