const HOUR = 3_600_000;

/** In milliseconds. */
export const GRANT_LIFETIMES = [
  { value: "", name: "Until revoked" },
  { value: `${HOUR}`, name: "1 hour" },
  { value: `${8 * HOUR}`, name: "8 hours" },
  { value: `${7 * 24 * HOUR}`, name: "7 days" },
  { value: `${30 * 24 * HOUR}`, name: "30 days" },
];
