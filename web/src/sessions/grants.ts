import { ApprovalMode } from "@proto/session_pb";

const HOUR = 3_600_000;

export const APPROVAL_MODES = [
  { value: `${ApprovalMode.ASK}`, name: "Ask first", description: "You, or a grant, answer each permission" },
  { value: `${ApprovalMode.ALL}`, name: "Allow all", description: "Questions and plans still wait for you" },
  { value: `${ApprovalMode.NONE}`, name: "Deny all", description: "Nothing that needs permission runs" },
];

/** In milliseconds. */
export const GRANT_LIFETIMES = [
  { value: "", name: "Until revoked" },
  { value: `${HOUR}`, name: "1 hour" },
  { value: `${8 * HOUR}`, name: "8 hours" },
  { value: `${7 * 24 * HOUR}`, name: "7 days" },
  { value: `${30 * 24 * HOUR}`, name: "30 days" },
];
