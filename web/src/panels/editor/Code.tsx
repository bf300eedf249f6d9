import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit, LanguageDescription } from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { highlightSelectionMatches, search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState, StateEffect, Transaction } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { nameOf } from "@/lib/paths";
import { LAST_LINE } from "@/projects/open";
import { usePanel } from "@/shell/panel";
import { look } from "./look";
import { changesBetween } from "./merging";

const access = new Compartment();
/** For a change that was not typed here, which Undo must leave alone. */
const FROM_ELSEWHERE = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];

interface Props {
  path: string;
  text: string;
  readOnly: boolean;
  /** A line to go to, from 1. `onAtLine` says when it is there. */
  line?: number;
  column?: number;
  onChange: (text: string) => void;
  onAtLine: () => void;
}

export function Code({ path, text, readOnly, line, column = 1, onChange, onAtLine }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const { active } = usePanel();
  const changed = useEffectEvent(onChange);
  const atLine = useEffectEvent(onAtLine);
  const latest = useEffectEvent(() => text);

  useEffect(() => {
    const doc = latest();
    const made = new EditorView({
      parent: box.current as HTMLElement,
      doc,
      extensions: [
        [look, lineNumbers(), highlightActiveLine(), highlightSpecialChars(), highlightSelectionMatches()],
        [history(), search({ top: true }), bracketMatching(), indentOnInput(), access.of([])],
        indentUnit.of(/^(\t| {4}| {2})(?=\S)/m.exec(doc)?.[1] ?? "  "),
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
        EditorView.contentAttributes.of({ "aria-label": nameOf(path), tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((one) => one.annotation(Transaction.remote)))
            changed(state.doc.toString());
        }),
      ],
    });
    LanguageDescription.matchFilename(languages, nameOf(path))
      ?.load()
      .then((language) => made.dispatch({ effects: StateEffect.appendConfig.of(language) }), console.info);
    setView(made);
    return () => made.destroy();
  }, [path]);

  useEffect(() => {
    const shown = view?.state.doc.toString() ?? text;
    if (shown !== text) view?.dispatch({ changes: changesBetween(shown, text), annotations: FROM_ELSEWHERE });
  }, [view, text]);
  useEffect(() => view?.dispatch({ effects: access.reconfigure(EditorState.readOnly.of(readOnly)) }), [view, readOnly]);
  useEffect(() => {
    if (!view || !line) return;
    const { from, to } = view.state.doc.line(Math.min(Math.max(Math.floor(line), 1), view.state.doc.lines));
    const anchor = Math.min(from + Math.max(Math.floor(column), 1) - 1, to);
    view.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
    if (line === LAST_LINE) view.focus();
    atLine();
  }, [view, line]);
  useEffect(() => {
    if (active && matchMedia("(hover: hover)").matches && !document.querySelector("[role=menu]")) view?.focus();
  }, [view, active]);

  return <div ref={box} className="editor-code" />;
}
