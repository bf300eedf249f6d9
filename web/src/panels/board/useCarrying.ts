/** The card in hand, whether the pointer or the keyboard carries it. */

import type { Column, Task } from "@proto/task_pb";
import type { GetBoardResponse_Page as Page } from "@proto/task_service_pb";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { drop } from "@/board/actions";

interface Carried {
  task: Task;
  column: Column;
  /** The card that it would go above. Empty is last. */
  before: string;
}

const STEPS: Partial<Record<string, [number, number]>> = {
  ...{ ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] },
};

export function useCarrying(pages: Page[], mayCarry: boolean) {
  const box = useRef<HTMLDivElement>(null);
  const [carried, carry] = useState<Carried>();
  const dropped = useRef("");
  const focus = (id = "") => box.current?.querySelector<HTMLElement>(`[data-task="${id}"] a`)?.focus();

  // A card that changes column is drawn anew, and would lose the focus.
  useEffect(() => {
    if (document.activeElement === document.body) focus(dropped.current);
  }, [pages]);

  function putDown() {
    if (carried && carried.before !== carried.task.id) {
      dropped.current = carried.task.id;
      drop(carried.task, carried.column, carried.before);
    }
    carry(undefined);
  }

  function step([across, down]: [number, number], { column, before }: Omit<Carried, "task">) {
    const among = pages.filter((page) => carried || page.tasks.length > 0);
    const at = among.findIndex((page) => page.column === column);
    const page = among[at + across];
    if (!page) return;
    const places = (of?: Page) => [...(of?.tasks.map(({ id }) => id) ?? []), ...(carried ? [""] : [])];
    const row = places(among[at]).indexOf(before) + down;
    const next = places(page)[Math.min(Math.max(row, 0), places(page).length - 1)] ?? "";
    if (!carried) return focus(next);
    carry({ ...carried, column: page.column, before: next });
    box.current?.querySelector(`[data-column="${page.column}"]`)?.scrollIntoView({ inline: "nearest" });
  }

  function onKey(event: KeyboardEvent, task: Task) {
    if (!(event.target instanceof HTMLAnchorElement) || event.altKey || event.ctrlKey || event.metaKey) return;
    const here = { task, column: task.column, before: task.id };
    const direction = STEPS[event.key];
    if (direction) step(direction, carried ?? here);
    else if (carried && [" ", "Enter"].includes(event.key)) putDown();
    else if (event.key === " " && mayCarry) carry(here);
    else if (carried && event.key === "Escape") carry(undefined);
    else return void (event.key === "Tab" && carry(undefined));
    event.preventDefault();
  }
  return { box, carried, carry, putDown, onKey };
}
