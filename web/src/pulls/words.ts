/** How a pull request stands. The hub gives the words for that. */

import { type PullRequest, PullState, Tone as PullTone } from "@proto/pull_pb";
import type { Tone } from "@/ui/Status";

const TONES: Record<PullTone, Tone> = {
  [PullTone.UNSPECIFIED]: "faint",
  [PullTone.WAITING]: "cyan",
  [PullTone.GOOD]: "green",
  [PullTone.BAD]: "red",
};

/** Of `summary`. */
export const toneOfPull = ({ state, tone }: PullRequest): Tone => (state === PullState.MERGED ? "purple" : TONES[tone]);

/** The pull request of a worktree or a card, unless it has ended. */
export const openPullOf = ({ pull }: { pull?: PullRequest }) => (pull?.state === PullState.OPEN ? pull : undefined);

export const pullInBrief = ({ label, summary }: PullRequest) => (summary ? `${label}: ${summary}` : label);

/** An address that a forge gave, if it is that of a web page. */
export const webAddress = (url: string) => (/^https?:\/\//i.test(url) ? url : undefined);
