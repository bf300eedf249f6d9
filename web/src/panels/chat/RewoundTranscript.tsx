import { Undo2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import type { Outline } from "@/data/Transcript";
import { dateTime } from "@/lib/format";
import { openChat } from "@/sessions/open";
import { usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Empty, Loading } from "@/ui/Status";
import { ChatScope } from "./ChatScope";
import { Log } from "./log/Log";
import type { Target } from "./log/useJump";
import { ReturnDialog } from "./rewind/ReturnDialog";

interface Props {
  sessionId: string;
  rewindId: string;
  target?: Target;
}

/** The turns that a rewind set aside, to read. */
export default function RewoundTranscript(props: Props) {
  return (
    <ChatScope key={props.rewindId} sessionId={props.sessionId} rewindId={props.rewindId}>
      {(_, outline) => <Reader {...props} outline={outline} />}
    </ChatScope>
  );
}

function Reader({ sessionId, rewindId, target, outline }: Props & { outline: Outline }) {
  const { close } = usePanel();
  const operator = useIsOperator();
  const rewind = outline.rewinds.find(({ id }) => id === rewindId);
  function leave() {
    close();
    openChat(sessionId);
  }
  const back = <Button onClick={leave}>Back to the chat</Button>;
  if (!rewind && !outline.allTurnsRead) return <Loading what="the chat" />;
  if (!rewind) {
    return (
      <Empty icon={Undo2} title="These turns are back in the chat">
        {back}
      </Empty>
    );
  }
  return (
    <div className="chat">
      <div className="row wrap muted chat-banner">
        <span>Rewound on {dateTime(rewind.createTime)}. The agent knows nothing of this.</span>
        <span className="row end">
          {back}
          {operator && <Button onClick={() => showDialog(<ReturnDialog rewind={rewind} />)}>Return to this</Button>}
        </span>
      </div>
      <Log outline={outline} target={target} />
    </div>
  );
}
