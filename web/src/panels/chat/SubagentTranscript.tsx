import { Bot } from "lucide-react";
import type { Outline } from "@/data/Transcript";
import { useRequest } from "@/data/useRequest";
import { Empty, Loading } from "@/ui/Status";
import { ChatScope } from "./ChatScope";
import { useChat } from "./context";
import { Log } from "./log/Log";
import type { Target } from "./log/useJump";

interface Props {
  sessionId: string;
  /** The rewind that holds it, if any. */
  rewindId?: string;
  /** The id of the subagent's item. */
  subagentId: string;
  target?: Target;
}

/** One subagent's task, rows, open approvals and report, live. It fills a flex column, in any panel. */
export function SubagentTranscript({ sessionId, rewindId, ...rest }: Props) {
  return (
    <ChatScope key={`${sessionId} ${rest.subagentId}`} sessionId={sessionId} rewindId={rewindId}>
      {(_, outline) => <SubagentLog outline={outline} {...rest} />}
    </ChatScope>
  );
}

function SubagentLog({ outline, subagentId, target }: Omit<Props, "sessionId"> & { outline: Outline }) {
  const { transcript } = useChat();
  const item = outline.items.find(({ id }) => id === subagentId);
  const { loading, error } = useRequest(item ? null : `${outline.loads}`, () => transcript.reach(subagentId));
  if (loading) return <Loading what="the subagent" />;
  if (item?.kind.case !== "subagent") {
    return (
      <Empty icon={Bot} title="This subagent is not here">
        <p>{error}</p>
      </Empty>
    );
  }
  return (
    <div className="chat">
      <Log outline={outline} root={subagentId} target={target} />
    </div>
  );
}
