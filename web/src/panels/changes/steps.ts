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

/** Oldest first. The turns are read only if the checkpoints are not those of `last`. */
export async function readSteps(session: Session, last: Step[] | undefined, signal: AbortSignal): Promise<Step[]> {
  const { hostId, folder, id: sessionId } = session;
  const pages = await allPages((page) =>
    hub.checkpoints.listCheckpoints({ hostId, folder, sessionId, ...page }, { signal }),
  );
  const checkpoints = pages.flatMap((page) => page.checkpoints);
  if (last?.length === checkpoints.length && last.at(-1)?.id === checkpoints.at(-1)?.id) return last;

  const turnPages = await allPages((page) => hub.turns.listTurns({ sessionId, ...page }, { signal }));
  const turns = new Map(turnPages.flatMap((page) => page.turns).map((turn) => [turn.id, turn]));
  const restores = new Set(checkpoints.flatMap(({ id, restoredId }) => (restoredId ? id : [])));
  return checkpoints.map(({ id, restoredId, partial }) => {
    const turn = turns.get(restoredId || id);
    const name = turn ? `turn ${turn.number}` : "an earlier turn";
    if (!restoredId) {
      const prompt = turn?.prompt?.text.slice(0, PROMPT_CHARACTERS).replace(/\s+/g, " ");
      return { id, restoredId, name, title: turn ? `Turn ${turn.number}: ${prompt}` : "An earlier turn" };
    }
    const deed = partial ? "Took back changes of" : "Restored to before";
    const title = restores.has(restoredId) ? "Undid a restore" : `${deed} ${name}`;
    return { id, restoredId, name: "a restore", title };
  });
}
