/** What the card of a request to widen the sandbox has that others do not. */

import type { Approval } from "@proto/approval_pb";
import { OpeningKind } from "@proto/sandbox_pb";
import type { ComponentProps } from "react";
import { useProjectNames } from "@/data/projectNames";
import { useHolder } from "@/sandbox/holder";
import { Button } from "@/ui/Button";
import { useChat } from "../context";

const isAll = ({ openings }: Approval, wanted: OpeningKind) =>
  openings.length > 0 && openings.every(({ kind }) => kind === wanted);

/** The agent does not know of it: to the agent, a connection is slow. */
export const holdsConnection = (approval: Approval) => approval.sessionId !== "" && isAll(approval, OpeningKind.HOST);

/** No grant stands for a forced push, or for one that a forge may merge. */
export const canStand = ({ openings }: Approval) =>
  !openings.some(({ kind, target }) => kind === OpeningKind.PUSH && / \((forced|may merge)\)$/.test(target));

export function AlwaysInProject(props: ComponentProps<typeof Button>) {
  const name = useProjectNames().get(useChat().transcript.outline.session?.projectId ?? "");
  return <Button {...props}>Always in {name ?? "this project"}</Button>;
}

export function HowLongItLasts({ approval }: { approval: Approval }) {
  const holder = useHolder(useChat().transcript.outline.session).taskId ? "card" : "chat";
  return (
    <p className="small faint">
      {isAll(approval, OpeningKind.PUSH) ? "Allow is for this push alone." : `Allow lasts for this ${holder}.`}
    </p>
  );
}
