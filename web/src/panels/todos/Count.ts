import { feed, todoChanges } from "@/inbox/api";
import { useWatched } from "@/shell/useWatched";

export default function Count() {
  return useWatched(todoChanges, "todos", (signal) => feed.getFeedCounts({}, { signal })).value?.todos || null;
}
