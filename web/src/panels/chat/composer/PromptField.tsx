import type { SlashCommand } from "@proto/common_pb";
import { type KeyboardEvent, type RefObject, useId, useRef, useState } from "react";
import { flushSync } from "react-dom";
import type { Picked } from "@/forges/TicketName";
import { useEnter } from "@/ui/useEnter";
import { type Completion, type Suggestion, useCompletion } from "./useCompletion";
import { useGrowing } from "./useGrowing";
import { pastedFiles } from "./useUploads";

interface PromptFieldProps {
  ref: RefObject<HTMLTextAreaElement | null>;
  text: string;
  placeholder: string;
  commands: SlashCommand[];
  /** Earlier prompts, oldest first. */
  history: () => string[];
  onChange: (text: string) => void;
  onSubmit: (event: KeyboardEvent) => void;
  onFiles: (files: File[]) => void;
  onTicket: (ticket: Picked) => void;
}

export function PromptField({
  ref,
  text,
  placeholder,
  commands,
  history,
  onChange,
  onSubmit,
  onFiles,
  onTicket,
}: PromptFieldProps) {
  const id = useId();
  const enter = useEnter();
  const [caret, setCaret] = useState(0);
  const recalled = useRef({ text: "", back: 0 });
  const recalling = text === recalled.current.text;
  const completion = useCompletion(text, recalling ? 0 : caret, commands);
  useGrowing(ref, text);

  function put(next: string, position: number) {
    flushSync(() => {
      onChange(next);
      setCaret(position);
    });
    ref.current?.setSelectionRange(position, position);
  }
  function accept({ insert, ticket }: Suggestion, start: number) {
    if (ticket) onTicket(ticket);
    put(text.slice(0, start) + insert + text.slice(caret), start + insert.length);
  }
  /** Only an empty field, or a prompt recalled and not yet changed, is replaced. */
  function recall(step: number): boolean {
    if (text && !recalling) return false;
    const prompts = history();
    const back = (text ? recalled.current.back : 0) + step;
    if (back < 0 || back > prompts.length) return false;
    recalled.current = { text: prompts[prompts.length - back] ?? "", back };
    put(recalled.current.text, recalled.current.text.length);
    return true;
  }

  /** Says whether it took the key. */
  function onKey(event: KeyboardEvent): boolean {
    const { key, shiftKey } = event;
    const step = shiftKey ? undefined : { ArrowUp: -1, ArrowDown: 1 }[key];
    const chosen = completion?.suggestions[completion.index];
    if (enter.composing(event)) return false;
    if (completion && key === "Escape") completion.dismiss();
    else if (chosen && step) completion.move(step);
    else if (completion && !shiftKey && (key === "Tab" || key === "Enter") && (chosen || completion.loading)) {
      if (chosen && !completion.loading) accept(chosen, completion.start);
    } else if (enter.submits(event)) onSubmit(event);
    else return !!step && recall(-step);
    return true;
  }

  const listed = completion && completion.suggestions.length > 0;
  return (
    <>
      {completion && (
        <Suggestions id={id} completion={completion} onPick={(picked) => accept(picked, completion.start)} />
      )}
      <textarea
        ref={ref}
        rows={1}
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={listed ? id : undefined}
        aria-activedescendant={listed ? `${id}-${completion.index}` : undefined}
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => {
          setCaret(target.selectionStart);
          onChange(target.value);
        }}
        onSelect={({ currentTarget }) => setCaret(currentTarget.selectionStart)}
        onBlur={() => setCaret(0)}
        onCompositionEnd={enter.onCompositionEnd}
        onKeyDown={(event) => onKey(event) && event.preventDefault()}
        onPaste={(event) => {
          const files = pastedFiles(event.clipboardData);
          if (files.length === 0) return;
          event.preventDefault();
          onFiles(files);
        }}
      />
    </>
  );
}

interface SuggestionsProps {
  id: string;
  completion: Completion;
  onPick: (suggestion: Suggestion) => void;
}

const keepInView = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

function Suggestions({ id, completion: { suggestions, index, label, emptyText, loading }, onPick }: SuggestionsProps) {
  if (suggestions.length === 0) {
    return (
      <div className="menu composer-suggestions" role="status">
        <p className="menu-label">{emptyText}</p>
      </div>
    );
  }
  return (
    <div
      id={id}
      className="menu composer-suggestions"
      role="listbox"
      aria-label={label}
      aria-busy={loading}
      tabIndex={0}
      onMouseDown={(event) => event.preventDefault()}
    >
      {suggestions.map((suggestion, place) => (
        <button
          key={place}
          ref={place === index ? keepInView : undefined}
          id={`${id}-${place}`}
          type="button"
          className="menu-item"
          role="option"
          tabIndex={-1}
          aria-selected={place === index}
          onClick={() => onPick(suggestion)}
        >
          <code className="truncate">{suggestion.label}</code>
          <span className="truncate small muted">{suggestion.detail}</span>
        </button>
      ))}
    </div>
  );
}
