import { FeedService, Occasion } from "@proto/feed_pb";
import { TodoService } from "@proto/todo_pb";
import { Topic } from "@proto/watch_pb";
import { clientOf } from "@/api/hub";
import { pulse } from "@/data/pulse";

export const feed = clientOf(FeedService);
export const todoService = clientOf(TodoService);

const counts = (options: { signal: AbortSignal }) => feed.getFeedCounts({}, options);
export const feedChanges = pulse(Topic.FEED, counts);
export const todoChanges = pulse(Topic.TODOS, counts);

export const OCCASIONS = new Map([
  [Occasion.APPROVAL, "Approvals"],
  [Occasion.FINISH, "Finished work"],
  [Occasion.FAILURE, "Failures"],
]);

export async function updateAll(request: Parameters<typeof feed.updateFeed>[0]): Promise<void> {
  while ((await feed.updateFeed({ ...request })).more);
}
