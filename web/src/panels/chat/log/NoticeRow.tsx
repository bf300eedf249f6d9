import { type Item, type Notice, NoticeLevel } from "@proto/item_pb";
import { type Turn, TurnState } from "@proto/turn_pb";
import { CircleAlert, Info, RotateCcw, TriangleAlert } from "lucide-react";
import { wholeText } from "@/data/useBody";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { ShellCommand } from "@/ui/Copy";
import { reportFailure } from "@/ui/Toasts";
import { draftOf } from "../composer/draft";
import { useChat } from "../context";
import { Fold, type Folding } from "../Fold";
import { asOutput, ItemText } from "./ItemText";

/** How a node names the command that signs a harness in. */
const SIGN_IN_COMMAND = /\b[Rr]un `(.+)` on its host\.$/;

export function NoticeRow({ item, notice, turn, ...folding }: { item: Item; notice: Notice; turn?: Turn } & Folding) {
  const isError = notice.level === NoticeLevel.ERROR;
  if (isError || notice.level === NoticeLevel.WARNING) {
    const signIn = SIGN_IN_COMMAND.exec(notice.title)?.[1];
    const endedTurn = turn?.state === TurnState.FAILED && turn.error.startsWith(notice.title);
    return (
      <div className={`chat-notice ${isError ? "red" : "orange"}`}>
        {isError ? <CircleAlert role="img" aria-label="Error" /> : <TriangleAlert role="img" aria-label="Warning" />}
        <div>
          <p className="verbatim">{notice.title}</p>
          <ItemText item={item} draw={(text) => <Output text={text} ansi />} />
          {signIn && <ShellCommand>{revealed(signIn)}</ShellCommand>}
          {endedTurn && <Retry turn={turn} />}
        </div>
      </div>
    );
  }
  if (item.textSize === 0) {
    return (
      <p className="row chat-line">
        <Info /> <span className="verbatim">{notice.title}</span>
      </p>
    );
  }
  return (
    <div className="chat-line">
      <Fold label={<span className="verbatim">{notice.title}</span>} {...folding} />
      {folding.open && (
        <div className="chat-detail chat-prose">
          <ItemText item={item} draw={asOutput} />
        </div>
      )}
    </div>
  );
}

/** Nothing is ever sent again unasked, so this only puts the prompt back in the composer. */
function Retry({ turn }: { turn: Turn }) {
  async function takeBack() {
    const text = await wholeText(turn.sessionId, turn.prompt);
    draftOf(turn.sessionId).takeBack({ text, attachments: turn.attachments });
  }
  if (!useChat().operator || !turn.prompt?.text) return null;
  return (
    <Button className="chat-more" icon={RotateCcw} onClick={() => reportFailure(takeBack())}>
      Edit and send again
    </Button>
  );
}
