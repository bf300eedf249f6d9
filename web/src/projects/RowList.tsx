import {
  type HTMLAttributes,
  type KeyboardEvent,
  type ReactNode,
  type Ref,
  useId,
  useImperativeHandle,
  useRef,
  useState,
} from "react";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import "./RowList.css";

const PAGE_ROWS = 15;
const NEAR_END_PX = 600;

export interface RowListHandle {
  /** Acts on a key as if it had the focus. For a search field above it. */
  press(event: KeyboardEvent): void;
  select(key: string): void;
  toEnd(): void;
  focus(): void;
}

interface Props<Row> {
  ref?: Ref<RowListHandle>;
  label: string;
  tree?: boolean;
  rows: readonly Row[];
  keyOf: (row: Row) => string;
  draw: (row: Row, index: number) => ReactNode;
  attributes?: (row: Row) => HTMLAttributes<HTMLElement>;
  /** A click, or Enter. */
  onOpen: (row: Row) => void;
  onSelect?: (row: Row) => void;
  /** Any key that the list itself does not use. */
  onKey?: (event: KeyboardEvent, row: Row) => void;
  onNearEnd?: () => void;
  /** The first and last rows in view, whenever those may have changed. */
  onRange?: (first: number, last: number) => void;
}

/** A list of any length that is one stop for Tab and is walked with the arrow keys. Only rows in view are drawn. */
export function RowList<Row>({ ref, label, tree, rows, keyOf, draw, attributes, ...on }: Props<Row>) {
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const list = useRef<VirtualizerHandle>(null);
  const [selected, setSelected] = useState<string>();
  const found = rows.findIndex((row) => keyOf(row) === selected);
  const index = Math.max(found, 0);

  function moveTo(target: number) {
    const row = rows[target];
    if (row === undefined) return;
    setSelected(keyOf(row));
    on.onSelect?.(row);
    list.current?.scrollToIndex(target, { align: "nearest" });
  }
  function press(event: KeyboardEvent) {
    const row = rows[index];
    if (row === undefined || event.nativeEvent.isComposing) return;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_ROWS, PageUp: -PAGE_ROWS };
    const step = { ...steps, End: rows.length, Home: -rows.length }[event.key];
    if (step) moveTo(Math.min(Math.max(index + step, 0), rows.length - 1));
    else if (event.key === "Enter") on.onOpen(row);
    else return on.onKey?.(event, row);
    event.preventDefault();
  }
  function moved() {
    const view = list.current;
    if (!view?.viewportSize) return;
    const bottom = view.scrollOffset + view.viewportSize;
    if (view.scrollSize - bottom < NEAR_END_PX) on.onNearEnd?.();
    on.onRange?.(view.findItemIndex(view.scrollOffset), view.findItemIndex(bottom));
  }
  useImperativeHandle(ref, () => ({
    press,
    select(key) {
      setSelected(key);
      moveTo(rows.findIndex((row) => keyOf(row) === key));
    },
    toEnd: () => list.current?.scrollToIndex(rows.length - 1, { align: "end" }),
    focus: () => box.current?.focus(),
  }));

  const role = { role: tree ? "tree" : "listbox", "aria-label": label, "aria-activedescendant": `${id}-${index}` };
  return (
    // biome-ignore lint/a11y: it has one of two roles, and both take the focus and keys
    <div ref={box} className="row-list" tabIndex={0} onKeyDown={press} {...role}>
      <Virtualizer
        ref={list}
        data={rows}
        keepMounted={rows.length > 0 ? [index] : []}
        onScroll={moved}
        onResize={moved}
      >
        {(row, at) => (
          // biome-ignore lint/a11y: the list has the focus and the keys, and the row has one of two roles
          <div
            key={keyOf(row)}
            id={`${id}-${at}`}
            className="row row-list-row"
            role={tree ? "treeitem" : "option"}
            aria-selected={at === found}
            data-cursor={at === index}
            onClick={() => {
              moveTo(at);
              on.onOpen(row);
            }}
            {...attributes?.(row)}
          >
            {draw(row, at)}
          </div>
        )}
      </Virtualizer>
    </div>
  );
}
