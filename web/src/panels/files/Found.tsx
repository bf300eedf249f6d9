/** What a search of a project found. */

import { File, Folder, SearchX } from "lucide-react";
import type { ReactNode, Ref } from "react";
import { hub } from "@/api/hub";
import { type Request, useRequest } from "@/data/useRequest";
import { nameOf, parentOf } from "@/lib/paths";
import { pause } from "@/lib/waiting";
import type { Checkout } from "@/projects/checkout";
import { openEditor } from "@/projects/open";
import { RowList, type RowListHandle } from "@/projects/RowList";
import { Empty, Loading } from "@/ui/Status";

const TYPING_MS = 120;
const SHOWN = 500;

interface Props {
  list: Ref<RowListHandle>;
  checkout: Checkout;
  query: string;
}

function useSearch<T>(request: object, search: (signal: AbortSignal) => Promise<T>): Request<T> {
  return useRequest(JSON.stringify(request), async (signal) => {
    await pause(TYPING_MS, signal);
    return search(signal);
  });
}

function Results({
  found,
  count,
  children,
}: {
  found: Request<{ nextPageToken: string }>;
  count: number;
  children: ReactNode;
}) {
  if (found.loading) return <Loading what="matches" />;
  if (count === 0) {
    return (
      <Empty icon={SearchX} title={found.error ? "Could not search" : "Nothing matches"}>
        <p className="verbatim">{found.error ?? "What git ignores is not searched."}</p>
      </Empty>
    );
  }
  return (
    <>
      {children}
      {found.value?.nextPageToken && (
        <p className="small muted files-cut">The first {count}. Type more to narrow them.</p>
      )}
    </>
  );
}

export function ByName({ list, checkout, query, onFolder }: Props & { onFolder: (path: string) => void }) {
  const request = { ...checkout, query, pageSize: SHOWN };
  const found = useSearch(request, (signal) => hub.files.findFiles(request, { signal }));
  const paths = found.value?.paths ?? [];
  return (
    <Results found={found} count={paths.length}>
      <RowList
        ref={list}
        label="Matches"
        rows={paths}
        keyOf={(path) => path}
        draw={(path) => (
          <>
            {path.endsWith("/") ? <Folder /> : <File />}
            <span className="truncate">{nameOf(path)}</span>
            <span className="truncate small faint files-aside">{parentOf(path)}</span>
          </>
        )}
        onOpen={(path) => (path.endsWith("/") ? onFolder(path.slice(0, -1)) : openEditor(checkout, path))}
      />
    </Results>
  );
}

export function ByContent({ list, checkout, ...search }: Props & { regex: boolean; matchCase: boolean }) {
  const request = { ...checkout, ...search, pageSize: SHOWN };
  const found = useSearch(request, (signal) => hub.files.searchFiles(request, { signal }));
  const matches = found.value?.matches ?? [];
  return (
    <Results found={found} count={matches.length}>
      <RowList
        ref={list}
        label="Matches"
        rows={matches}
        keyOf={({ path, line }) => `${path}:${line}`}
        draw={({ path, line, text }) => (
          <div className="files-match">
            <div className="truncate small faint">
              {path}:{line}
            </div>
            <div className="truncate mono">{text}</div>
          </div>
        )}
        onOpen={({ path, line }) => openEditor(checkout, path, line)}
      />
    </Results>
  );
}
