import { useWatched } from "@/data/pulse";
import { feed, todoChanges } from "@/inbox/api";

export default function Count() {
  return useWatched(todoChanges, "todos", (signal) => feed.getFeedCounts({}, { signal })).value?.todos || null;
}
