import type { Work } from "@proto/work_pb";
import { Layers } from "lucide-react";
import { newChat } from "@/sessions/actions";
import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";
import type { Offer } from "@/work/offers";

const NewCard = onDemand(async () => ({ default: (await import("./CardForm")).NewCard }));

type Below = Pick<Work, "id" | "projectId" | "hostId" | "root" | "subfolder">;

/** A chat and a card that start on a worktree's or a card's branch, in the same folder of its project. */
export function startOnTop({ id: stackOn, projectId, hostId, root, subfolder }: Below): [chat: Offer, card: Offer] {
  const place = { hostId, folder: subfolder ? `${root}/${subfolder}` : root };
  return [
    { title: "Start a chat on top of this…", icon: Layers, run: () => newChat({ ...place, stackOn }) },
    {
      title: "Start a card on top of this…",
      icon: Layers,
      run: () => showDialog(<NewCard projectId={projectId} place={place} stackOn={stackOn} />),
    },
  ];
}
