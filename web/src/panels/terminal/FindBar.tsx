import type { SearchAddon } from "@xterm/addon-search";
import { ArrowDown, ArrowUp, X } from "lucide-react";
import { useEffect, useState } from "react";
import { IconButton } from "@/ui/Button";
import { Input } from "@/ui/Field";

const MARK = "#b9862f";
const decorations = { matchBorder: MARK, matchOverviewRuler: MARK, activeMatchColorOverviewRuler: MARK };

export function FindBar({ search, onClose }: { search: SearchAddon; onClose: () => void }) {
  const [query, setQuery] = useState("");
  const [{ resultIndex, resultCount }, setFound] = useState({ resultIndex: -1, resultCount: 0 });
  useEffect(() => {
    const listener = search.onDidChangeResults(setFound);
    return () => {
      listener.dispose();
      search.clearDecorations();
    };
  }, [search]);
  const step = (back: boolean, text = query) => search[back ? "findPrevious" : "findNext"](text, { decorations });
  return (
    <search className="row terminal-actions terminal-find">
      <Input
        autoFocus
        aria-label="Find"
        placeholder="Find"
        value={query}
        onChange={({ target }) => {
          setQuery(target.value);
          step(true, target.value);
        }}
        onKeyDown={({ key, shiftKey }) => {
          if (key === "Enter") step(!shiftKey);
          if (key === "Escape") onClose();
        }}
      />
      <span className="small muted end" role="status">
        {query && (resultCount > 0 ? `${resultIndex + 1 || "?"} of ${resultCount}` : "No match")}
      </span>
      <IconButton icon={ArrowUp} label="Earlier match" data-repeats onClick={() => step(true)} />
      <IconButton icon={ArrowDown} label="Later match" data-repeats onClick={() => step(false)} />
      <IconButton icon={X} label="Stop finding" onClick={onClose} />
    </search>
  );
}
