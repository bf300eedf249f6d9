import { CheckCheck } from "lucide-react";
import type { RefObject } from "react";
import { useCommands } from "@/shell/commands";
import type { Marks, Patch } from "./patches";

interface Props {
  /** Its children are the patches' sections, in order. */
  list: RefObject<HTMLElement | null>;
  patches: readonly Patch[];
  marks: Marks;
}

function isInView(section: Element): boolean {
  const { top, bottom } = section.getBoundingClientRect();
  const frame = (section.closest(".tool-scroll") ?? document.body).getBoundingClientRect();
  return bottom > frame.top + 1 && top < frame.bottom;
}

/** Marks or unmarks it. A long file goes to its top first, or folding it would leave the reader far down the list. */
export function markInView(section: Element | null | undefined, marks: Marks, patch: Patch): void {
  const frame = section?.closest(".tool-scroll")?.getBoundingClientRect();
  if (section && frame && section.getBoundingClientRect().top < frame.top) section.scrollIntoView({ block: "start" });
  marks.mark(patch, !marks.isRead(patch));
}

/** Offers to mark the first unread file on screen, which folds it and brings up the next. */
export function MarkKey({ list, patches, marks }: Props) {
  function run() {
    const sections = list.current?.children;
    const next = patches.find((patch, at) => !marks.isRead(patch) && sections?.[at] && isInView(sections[at]));
    if (next) markInView(sections?.[patches.indexOf(next)], marks, next);
  }
  const command = { title: "Mark the file in view as read", group: "Diff", icon: CheckCheck, shortcut: "Alt+R", run };
  useCommands(patches.every(marks.isRead) ? [] : [command]);
  return null;
}
