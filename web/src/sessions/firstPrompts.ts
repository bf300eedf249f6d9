import type { Picked } from "@/forges/TicketName";

/** By session: what a new chat's composer starts with. The composer takes it from here. */
export const firstPrompts = new Map<string, { text: string; tickets: Picked[] }>();
