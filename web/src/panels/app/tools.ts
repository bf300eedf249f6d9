/** What of Truss a panel can be allowed. Arguments and results are protobuf's JSON of the RPC behind each tool. */

import { type DescMethodUnary, fromJson, type JsonValue, toJson } from "@bufbuild/protobuf";
import { FeedService } from "@proto/feed_pb";
import { SessionService } from "@proto/session_pb";
import { TaskService } from "@proto/task_service_pb";
import { TodoService } from "@proto/todo_pb";
import { transport } from "@/api/hub";
import { cardChanges } from "@/board/api";
import { hold } from "@/data/link";
import { sessions } from "@/data/tables";
import { feedChanges, todoChanges } from "@/inbox/api";

export const TRUSS_TOOLS = new Map<string, DescMethodUnary>([
  ["truss_list_todos", TodoService.method.listTodos],
  ["truss_file_todo", TodoService.method.createTodo],
  ["truss_update_todo", TodoService.method.updateTodo],
  ["truss_list_cards", TaskService.method.listTasks],
  ["truss_list_sessions", SessionService.method.listSessions],
  ["truss_list_feed", FeedService.method.listFeed],
]);

export async function callTruss(method: DescMethodUnary, given: unknown) {
  const request = fromJson(method.input, (given ?? {}) as JsonValue);
  const { message } = await transport.unary(method, undefined, undefined, undefined, request);
  const structuredContent = toJson(method.output, message, { alwaysEmitImplicit: true });
  return { content: [{ type: "text" as const, text: JSON.stringify(structuredContent) }], structuredContent };
}

/** Gives the ways to stop. */
export function onEvent(event: string, changed: () => void): (() => void)[] {
  if (event === "sessions") return [hold(sessions), sessions.useStore.subscribe(changed)];
  const source = { todos: todoChanges, cards: cardChanges, feed: feedChanges }[event];
  return source ? [hold(source), source.useBeats.subscribe(changed)] : [];
}
