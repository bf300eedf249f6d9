import "./Segments.css";

interface Props<T extends string> {
  label: string;
  value: T;
  /** What to show, by value. */
  choices: Record<T, string>;
  onChange: (value: T) => void;
}

/** A switch among a panel's few views. */
export function Segments<T extends string>({ label, value, choices, onChange }: Props<T>) {
  return (
    <fieldset className="segments" aria-label={label}>
      {(Object.keys(choices) as T[]).map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choices[choice]}
        </button>
      ))}
    </fieldset>
  );
}
