/** What a tool call would do or did, for its row and for the card that asks about it. */

import type { Body, ToolCall } from "@proto/common_pb";
import { type ReactNode, useState } from "react";
import { useBody } from "@/data/useBody";
import { byteSize } from "@/lib/format";
import { openFile } from "@/projects/open";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { pathIn, useChat } from "./context";

export function FileLink({ path }: { path: string }) {
  const chat = useChat();
  const name = <code>{revealed(pathIn(chat, path))}</code>;
  if (!chat.operator) return <span className="truncate">{name}</span>;
  return (
    <button
      type="button"
      className="truncate chat-file"
      title={`Open ${path}`}
      onClick={() => openFile(chat, { path })}
    >
      {name}
    </button>
  );
}

const asPlain = (text: string) => <Output className="box" text={text} />;

/** A body's beginning, and the rest on demand. */
export function BodyText({ body, draw = asPlain }: { body?: Body; draw?: (text: string) => ReactNode }) {
  const [wanted, setWanted] = useState(false);
  const { text, whole, error } = useBody(useChat().sessionId, body, wanted);
  return (
    <>
      {text && draw(text)}
      {!whole && (
        <Button className="chat-more" busy={wanted && !error} onClick={() => setWanted(true)}>
          Show all {byteSize(body?.size ?? 0)}
        </Button>
      )}
      <ErrorText>{error}</ErrorText>
    </>
  );
}

export function ToolArguments({ tool }: { tool: ToolCall }) {
  return (
    <>
      <BodyText body={tool.command} draw={(text) => <Output className="box chat-command" text={revealed(text)} />} />
      <BodyText body={tool.input} draw={(text) => asPlain(revealed(text))} />
    </>
  );
}
