import { type Ticket, TicketKind } from "@proto/forge_pb";
import { CircleDot, GitPullRequest } from "lucide-react";

/** What is kept of an issue or a pull request that was picked. */
export type Picked = Pick<Ticket, "kind" | "label" | "title" | "url">;

export const pickedOf = ({ kind, label, title, url }: Picked): Picked => ({ kind, label, title, url });
export const isPull = (ticket: Picked | undefined) => ticket?.kind === TicketKind.PULL;
export const nounOf = (ticket: Picked) => (isPull(ticket) ? "Pull request" : "Issue");

/** Its icon, number and title, for a row. */
export function TicketName({ ticket }: { ticket: Picked }) {
  const Icon = isPull(ticket) ? GitPullRequest : CircleDot;
  return (
    <>
      <Icon className="muted" role="img" aria-label={nounOf(ticket)} aria-hidden={false} />
      <span className="mono muted">{ticket.label}</span>
      <span className="truncate">{ticket.title}</span>
    </>
  );
}
