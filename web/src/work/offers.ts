import { allowed, type Command } from "@/shell/commands";

export type Offer = Omit<Command, "group">;

/** Those that apply, as an operator's commands. */
export const ofWorktree = (offers: (Offer | false | undefined)[]): Command[] =>
  allowed(offers.flatMap((offer) => (offer ? { ...offer, group: "This worktree", operator: true } : [])));
