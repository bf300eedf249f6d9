import { type Question, QuestionFormat } from "@proto/approval_pb";
import { useState } from "react";
import { Input } from "@/ui/Field";

const FORMATS: Partial<Record<QuestionFormat, object>> = {
  [QuestionFormat.NUMBER]: { type: "number", step: "any" },
  [QuestionFormat.INTEGER]: { type: "number", step: 1 },
};

const fieldName = (index: number) => `question-${index}`;

/** What a form that holds `Questions` says. */
export function repliesIn(form: HTMLFormElement, questions: Question[]) {
  const data = new FormData(form);
  return questions
    .map(({ id }, index) => {
      const typed = String(data.get(`${fieldName(index)}-text`) ?? "").trim();
      return { questionId: id, values: [...data.getAll(fieldName(index)).map(String), ...(typed ? [typed] : [])] };
    })
    .filter(({ values }) => values.length > 0);
}

export function Questions({ questions }: { questions: Question[] }) {
  return questions.map((question, index) => (
    <QuestionField key={question.id} question={question} name={fieldName(index)} />
  ));
}

function QuestionField({ question, name }: { question: Question; name: string }) {
  const { text, choices, multiple, freeText, optional, format } = question;
  const [picked, setPicked] = useState<string[]>([]);
  const [typed, setTyped] = useState("");
  const unanswered = !optional && picked.length === 0 && !typed.trim();

  function pick(value: string) {
    const others = multiple ? picked.filter((other) => other !== value) : [];
    setPicked(picked.includes(value) && (multiple || optional) ? others : [...others, value]);
    if (!multiple) setTyped("");
  }
  return (
    <fieldset className="question">
      <legend className="verbatim">
        {text}{" "}
        <span className="small faint">
          {[multiple && "pick any", optional && "optional"].filter(Boolean).join(", ")}
        </span>
      </legend>
      {choices.map(({ value, name: label, description }) => (
        <label key={value} className="question-choice">
          {/* A click, unlike a change, also comes from a radio button that is chosen already, which clears it. */}
          <input
            type={multiple ? "checkbox" : "radio"}
            name={name}
            value={value}
            checked={picked.includes(value)}
            required={unanswered}
            onClick={() => pick(value)}
            onChange={() => {}}
          />
          <span className="verbatim">
            {label || value}
            {description && <small className="muted">{description}</small>}
          </span>
        </label>
      ))}
      {(freeText || choices.length === 0) && (
        <Input
          {...FORMATS[format]}
          name={`${name}-text`}
          aria-label={choices.length > 0 ? `Another answer to: ${text}` : text}
          placeholder={choices.length > 0 ? "Another answer" : undefined}
          required={unanswered}
          value={typed}
          onChange={({ target }) => {
            setTyped(target.value);
            if (!multiple) setPicked([]);
          }}
        />
      )}
    </fieldset>
  );
}
