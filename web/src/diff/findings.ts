/** The comments that an agent filed in a second opinion. One goes to the author only once it is kept. */

import type { Comment } from "@proto/comment_pb";
import { type Finding, Severity } from "@proto/opinion_pb";
import { OpinionService } from "@proto/opinion_service_pb";
import { clientOf } from "@/api/hub";
import { useTable } from "@/data/tables";
import type { Tone } from "@/ui/Status";
import { forgetComment, type Review, saved, takeAnswer, unlessGone, useOwners } from "./review";

export type FindingComment = Comment & { finding: Finding };

export const opinionService = clientOf(OpinionService);

const SEVERITIES: Partial<Record<Severity, { name: string; tone: Tone }>> = {
  [Severity.HIGH]: { name: "High", tone: "red" },
  [Severity.MEDIUM]: { name: "Medium", tone: "orange" },
  [Severity.LOW]: { name: "Low", tone: "cyan" },
};

export const severityOf = ({ finding }: FindingComment) =>
  SEVERITIES[finding.severity] ?? { name: "Unrated", tone: "faint" };

/** It goes along with the next send-back. */
export const isKept = ({ finding }: FindingComment) => finding.kept && !finding.sent;
export const isUndecided = ({ finding }: FindingComment) => !finding.kept && !finding.sent;

/** The gravest first, and then by file and line. */
export function useFindings(review: Review): FindingComment[] {
  const owners = useOwners(review);
  return useTable(saved)
    .rows.filter((comment): comment is FindingComment => !!comment.finding && owners.includes(comment.worktreeId))
    .sort((a, b) => b.finding.severity - a.finding.severity || a.path.localeCompare(b.path) || a.line - b.line);
}

/** One that another device has just dismissed stays dismissed. */
export async function keepFindings(findings: FindingComment[]): Promise<void> {
  for (const { id: commentId } of findings) {
    takeAnswer((await opinionService.keepFinding({ commentId }).catch(unlessGone))?.comment);
  }
}

export async function dismissFindings(findings: FindingComment[]): Promise<void> {
  for (const { id } of findings) await forgetComment(id);
}
