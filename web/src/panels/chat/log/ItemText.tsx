import type { Item } from "@proto/item_pb";
import type { ReactNode } from "react";
import { byteSize } from "@/lib/format";
import { Markdown } from "@/text/Markdown";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { useChat, useLive } from "../context";

export const asMarkdown = (text: string) => <Markdown text={text} />;
export const asOutput = (text: string) => <Output className="box" text={text} ansi />;

/** An item's text as it grows, and a way to read what was too large to come with it. */
export function ItemText({ item, draw }: { item: Item; draw: (text: string) => ReactNode }) {
  const { transcript } = useChat();
  const { text, heldSize, textSize } = useLive(item);
  const { busy, error, run } = useMutation();
  return (
    <>
      {text && draw(text)}
      {heldSize < textSize && (
        <Button className="chat-more" busy={busy} onClick={() => run(() => transcript.loadText(item.id))}>
          Show all {byteSize(textSize)}
        </Button>
      )}
      <ErrorText>{error}</ErrorText>
    </>
  );
}
