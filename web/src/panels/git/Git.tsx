import { ArrowDown, ArrowUp, GitBranch, GitCommitVertical, GitMerge, ListChecks, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { hub } from "@/api/hub";
import { sessions, useTable } from "@/data/tables";
import { SplitToggle } from "@/diff/layout";
import { type Checkout, recentFirst, worksIn } from "@/projects/checkout";
import { InCheckout } from "@/projects/InCheckout";
import { SendComments } from "@/projects/SendComments";
import { Note, Unread } from "@/projects/states";
import { useLive } from "@/projects/useLive";
import { useCommands } from "@/shell/commands";
import { useCurrent } from "@/shell/current";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Button, IconButton } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Segments } from "@/ui/Segments";
import { Empty, ErrorText } from "@/ui/Status";
import { BranchDialog } from "./BranchDialog";
import { Exchange } from "./Exchange";
import "./Git.css";
import { History } from "./History";
import { Working } from "./Working";

export default function Git({ params }: PanelProps) {
  return (
    <InCheckout params={params} what="its git status">
      {(checkout, picker) => <Repository checkout={checkout} picker={picker} history={params.view === "history"} />}
    </InCheckout>
  );
}

function Repository({ checkout, picker, history }: { checkout: Checkout; picker: ReactNode; history: boolean }) {
  const { setParams } = usePanel();
  const live = useLive(checkout.hostId, "status", (signal) =>
    hub.git.getGitStatus({ ...checkout, branchOnly: true }, { signal }),
  );
  const [failure, setFailure] = useState("");
  const current = useCurrent().sessionId;
  const here = useTable(sessions).rows.filter((session) => worksIn(checkout, session));
  const chats = recentFirst(here);
  chats.sort((a, b) => Number(b.id === current) - Number(a.id === current));
  const review = [...chats, ...here.filter((chat) => chat.archived)].map(({ id }) => id);

  const show = (view: string) => setParams({ view: view === "history" ? view : undefined });
  const chooseBranch = () => showDialog(<BranchDialog checkout={checkout} />);
  useCommands([
    { title: "Switch or create a branch", group: "Git", icon: GitBranch, run: chooseBranch },
    history
      ? { title: "Show the uncommitted changes", group: "Git", icon: ListChecks, run: () => show("changes") }
      : { title: "Show the commit graph", group: "Git", icon: GitCommitVertical, run: () => show("history") },
  ]);

  if (live.reason === "NOT_A_REPOSITORY") {
    return (
      <Empty icon={GitBranch} title="Not a git repository">
        <p>
          Run <code>git init</code> in {checkout.root} for diffs, commits and a checkpoint before each turn.
        </p>
      </Empty>
    );
  }
  if (!live.value) return <Unread what="the git status" live={live} />;
  const { branch, head, upstream, ahead, behind, operation, hasRemote } = live.value;
  const name = branch || `detached at ${head.slice(0, 7)}`;
  return (
    <>
      <div className="row tool-bar git-bar">
        {picker}
        <Button variant="chip" icon={GitBranch} aria-label={`Branch: ${name}`} onClick={chooseBranch}>
          <span className="truncate">{name}</span>
        </Button>
        {ahead + behind > 0 && (
          <span
            className="row muted small git-distance"
            role="img"
            aria-label={`${ahead} ahead of ${upstream}, ${behind} behind`}
            title={`${ahead} ahead of ${upstream}, ${behind} behind`}
          >
            <ArrowUp />
            {ahead}
            <ArrowDown />
            {behind}
          </span>
        )}
        {hasRemote && <Exchange checkout={checkout} status={live.value} onFailure={setFailure} />}
        <span className="row end">
          <Segments
            label="View"
            value={history ? "history" : "changes"}
            choices={{ changes: "Changes", history: "History" }}
            onChange={show}
          />
          <SplitToggle />
        </span>
      </div>
      {failure && (
        <div className="row git-failure">
          <ErrorText>{failure}</ErrorText>
          <IconButton icon={X} label="Dismiss" className="end" onClick={() => setFailure("")} />
        </div>
      )}
      {operation && <Note icon={GitMerge}>A {operation} is under way.</Note>}
      {history ? <History checkout={checkout} review={review} /> : <Working checkout={checkout} review={review} />}
      <SendComments review={review} chats={chats} />
    </>
  );
}
