/** What every tab of this browser knows of the inbox. A hidden tab holds no stream, and learns it from the others. */

import type { Occasion } from "@proto/feed_pb";
import { stored } from "@/lib/stored";

export const useUnread = stored("unread", { count: 0, sessionIds: [] as string[] });

/** How this browser draws attention. All is off until chosen. */
export const useAlerts = stored("alerts", { badge: false, occasions: [] as Occasion[], pushTargetId: "" });
