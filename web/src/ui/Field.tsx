import { ChevronDown } from "lucide-react";
import { type ComponentProps, cloneElement, type ReactElement, type ReactNode, useId } from "react";
import "./Field.css";
import type { Choice } from "./Menu";

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** One control, which takes an `id`. */
  children: ReactElement<{ id?: string; "aria-describedby"?: string }>;
}

export function Field({ label, hint, children }: FieldProps) {
  const id = useId();
  return (
    <div className="field">
      <label className="field-label" htmlFor={id}>
        {label}
      </label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && (
        <span id={`${id}-hint`} className="field-hint">
          {hint}
        </span>
      )}
    </div>
  );
}

/** Fields side by side, where there is room. */
export function FieldRow({ children }: { children: ReactNode }) {
  return <div className="field-row">{children}</div>;
}

export function Input({ className = "", ...rest }: ComponentProps<"input">) {
  return <input autoComplete="off" spellCheck={false} {...rest} className={`control ${className}`} />;
}

export function TextArea({ className = "", ...rest }: ComponentProps<"textarea">) {
  return <textarea rows={3} spellCheck={false} {...rest} className={`control ${className}`} />;
}

interface SelectProps extends Omit<ComponentProps<"select">, "onChange"> {
  choices: readonly Choice[];
  onChange?: (value: string) => void;
}

export function Select({ choices, onChange, ...rest }: SelectProps) {
  return (
    <span className="select">
      <select {...rest} className="control" onChange={(event) => onChange?.(event.target.value)}>
        {choices.map(({ value, name }) => (
          <option key={value} value={value}>
            {name || value}
          </option>
        ))}
      </select>
      <ChevronDown />
    </span>
  );
}

interface CardsProps {
  legend: string;
  value: string;
  cards: readonly { value: string; content: ReactNode; disabled?: boolean }[];
  onChange: (value: string) => void;
}

/** A choice among a few things, all in view. */
export function RadioCards({ legend, value, cards, onChange }: CardsProps) {
  const name = useId();
  return (
    <fieldset>
      <legend className="field-label">{legend}</legend>
      <div className="radio-cards">
        {cards.map((card) => (
          <label key={card.value} className="row radio-card">
            <input
              type="radio"
              name={name}
              checked={card.value === value}
              disabled={card.disabled}
              onChange={() => onChange(card.value)}
            />
            {card.content}
          </label>
        ))}
      </div>
    </fieldset>
  );
}

/** The text of a form's field, without the space around it. */
export function textOf(form: FormData, name: string): string {
  return String(form.get(name) ?? "").trim();
}
