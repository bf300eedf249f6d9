import type { Checkpoint } from "@proto/checkpoint_pb";
import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";

const PROMPT_CHARACTERS = 80;

/** A checkpoint, named for a person. */
export interface Step extends Pick<Checkpoint, "id" | "restoredId"> {
  /** Such as "turn 3". */
  name: string;
  title: string;
}

export interface ReadSteps {
  /** Oldest first. */
  steps: Step[];
  /** The checkpoints and rewinds that they were worked out from. */
  basis: string;
}

/** The turns are read only if something has happened since `last`. */
export async function readSteps(
  session: Session,
  last: ReadSteps | undefined,
  signal: AbortSignal,
): Promise<ReadSteps> {
  const { hostId, folder, id: sessionId } = session;
  const [pages, rewindPages] = await Promise.all([
    allPages((page) => hub.checkpoints.listCheckpoints({ hostId, folder, sessionId, ...page }, { signal })),
    allPages((page) => hub.rewinds.listRewinds({ sessionId, ...page }, { signal })),
  ]);
  const checkpoints = pages.flatMap((page) => page.checkpoints);
  const rewinds = rewindPages.flatMap((page) => page.rewinds);
  const holding = rewinds.filter(({ returned }) => !returned).map(({ id }) => id);
  const basis = [checkpoints.length, checkpoints.at(-1)?.id, ...holding].join();
  if (last?.basis === basis) return last;

  const turnPages = await Promise.all(
    ["", ...holding].map((rewindId) =>
      allPages((page) => hub.turns.listTurns({ sessionId, rewindId, ...page }, { signal })),
    ),
  );
  const turns = new Map(
    turnPages
      .flat()
      .flatMap((page) => page.turns)
      .map((turn) => [turn.id, turn]),
  );
  const restores = new Set(checkpoints.flatMap(({ id, restoredId }) => (restoredId ? id : [])));
  const isRewind = (id: string) => rewinds.some((rewind) => rewind.id === id);
  const steps = checkpoints.map(({ id, restoredId, partial }): Step => {
    const turn = turns.get(restoredId || id);
    const name = turn ? `${turn.rewindId && "rewound "}turn ${turn.number}` : "an earlier turn";
    if (restoredId === id) return { id, restoredId, name: "a rewind", title: "A rewind that changed no file" };
    if (isRewind(restoredId)) return { id, restoredId, name: "a return", title: "Brought back what was rewound" };
    if (isRewind(id))
      return { id, restoredId, name: "a rewind", title: turn ? `Rewound to before turn ${turn.number}` : "Rewound" };
    if (!restoredId) {
      const prompt = turn?.prompt?.text.slice(0, PROMPT_CHARACTERS).replace(/\s+/g, " ");
      const title = turn && `${turn.rewindId ? "Rewound turn" : "Turn"} ${turn.number}: ${prompt}`;
      return { id, restoredId, name, title: title ?? "An earlier turn" };
    }
    const deed = partial ? "Took back changes of" : "Restored to before";
    const title = restores.has(restoredId) ? "Undid a restore" : `${deed} ${name}`;
    return { id, restoredId, name: "a restore", title };
  });
  return { steps, basis };
}
