/** Choosing an issue or a pull request to start from. */

import { X } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { pause } from "@/lib/waiting";
import { IconButton } from "@/ui/Button";
import { Field, Input } from "@/ui/Field";
import { tickets } from "./api";
import { isPull, type Picked, pickedOf, TicketName } from "./TicketName";
import "./TicketField.css";

const TYPING_MS = 250;
const LABEL = "Issue or pull request";
const PULL_HINT =
  "It starts from that pull request's commits. If they are somebody else's, their settings are not trusted, " +
  "and an outsider's code gets no network unless you choose a sandbox.";

interface Place {
  hostId: string;
  root: string;
}

/** The one picked in this repository. Another repository starts with none. */
export function useTicket(place: Place | undefined) {
  const key = `${place?.hostId}:${place?.root}`;
  const [picked, setPicked] = useState<Record<string, Picked | undefined>>({});
  return [picked[key], (ticket: Picked | undefined) => setPicked({ [key]: ticket })] as const;
}

interface Props {
  place: Place;
  value: Picked | undefined;
  onChange: (ticket: Picked | undefined) => void;
}

export function TicketField({ place, value, onChange }: Props) {
  const [touched, setTouched] = useState(false);
  function change(ticket: Picked | undefined) {
    setTouched(true);
    onChange(ticket);
  }
  if (!value) return <Search place={place} focused={touched} onPick={change} />;
  return (
    <fieldset className="field">
      <legend className="field-label">{LABEL}</legend>
      <div className="row control ticket-picked">
        <TicketName ticket={value} />
        <IconButton icon={X} label={`Remove ${value.label}`} autoFocus={touched} onClick={() => change(undefined)} />
      </div>
      <span className="field-hint">{isPull(value) ? PULL_HINT : "Its text goes to the agent, marked as quoted."}</span>
    </fieldset>
  );
}

interface SearchProps {
  place: Place;
  focused: boolean;
  onPick: (ticket: Picked) => void;
}

/** The forge is asked nothing until the field is used. */
function Search({ place: { hostId, root }, focused, onPick }: SearchProps) {
  const listId = useId();
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [open, setOpen] = useState(false);
  const [marked, setMarked] = useState(0);
  const query = text.trim();
  const found = useRequest(open ? JSON.stringify([hostId, root, query]) : null, async (signal) => {
    if (query) await pause(TYPING_MS, signal);
    return (await tickets.findTickets({ hostId, folder: root, query }, { signal })).tickets;
  });
  const options = (open && found.value) || [];
  const pasted = /^https?:\/\//i.test(query) && options.length === 1 ? options[0] : undefined;
  useEffect(() => {
    if (pasted) onPick(pickedOf(pasted));
  }, [pasted]);
  // Words that were typed and not turned into a choice must not be dropped unsaid.
  useEffect(() => input.current?.setCustomValidity(query ? "Choose one from the list, or clear this." : ""), [query]);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const picks = event.key === "Enter" && open;
    if (event.nativeEvent.isComposing || !(step || picks)) return;
    event.preventDefault();
    if (!step) return options[marked] && onPick(pickedOf(options[marked]));
    const next = open ? Math.max(0, Math.min(marked + step, options.length - 1)) : 0;
    setOpen(true);
    setMarked(next);
    document.getElementById(`${listId}-${next}`)?.scrollIntoView({ block: "nearest" });
  }

  const none = query ? "Nothing open matches that." : "Nothing is open.";
  return (
    <div className="ticket-search">
      <Field label={LABEL}>
        <Input
          ref={input}
          role="combobox"
          aria-expanded={options.length > 0}
          aria-controls={listId}
          aria-activedescendant={options[marked] && `${listId}-${marked}`}
          autoCapitalize="off"
          autoFocus={focused}
          placeholder="Optional: words, a number or a URL"
          value={text}
          onClick={() => setOpen(true)}
          onBlur={() => setOpen(query !== "")}
          onChange={(event) => {
            setText(event.target.value);
            setMarked(0);
            setOpen(true);
          }}
          onKeyDown={onKeyDown}
        />
      </Field>
      <div className={`menu ticket-list ${query ? "" : "ticket-list-floats"}`} hidden={!open}>
        <div id={listId} role="listbox" aria-label="Issues and pull requests" hidden={options.length === 0}>
          {options.map((ticket, index) => (
            <button
              key={ticket.url}
              id={`${listId}-${index}`}
              type="button"
              role="option"
              tabIndex={-1}
              className="menu-item"
              aria-selected={index === marked}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => onPick(pickedOf(ticket))}
            >
              <TicketName ticket={ticket} />
              {!ticket.open && <span className="small faint">closed</span>}
            </button>
          ))}
        </div>
        {open && options.length === 0 && (
          <p className="menu-label" role="status">
            {found.error ?? (found.loading ? "Looking…" : none)}
          </p>
        )}
      </div>
    </div>
  );
}
