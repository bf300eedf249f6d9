import { ForgeService, TicketService } from "@proto/forge_pb";
import { clientOf } from "@/api/hub";

export const forges = clientOf(ForgeService);
export const tickets = clientOf(TicketService);
