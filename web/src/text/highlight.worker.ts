import { common, createLowlight } from "lowlight";

/** Text, and the classes that colour it. */
export type Span = [text: string, className: string];
export interface Job {
  id: number;
  code: string;
  language: string;
}

const lowlight = createLowlight(common);
type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function spans(node: Node, className: string): Span[] {
  if (node.type === "text") return [[node.value, className]];
  if (node.type !== "element") return [];
  return node.children.flatMap((child) => spans(child, (node.properties.className as string[]).join(" ")));
}

self.onmessage = ({ data: { id, code, language } }: MessageEvent<Job>) => {
  const nodes = lowlight.registered(language) ? lowlight.highlight(language, code).children : [];
  postMessage({ id, spans: nodes.flatMap((node) => spans(node, "")) });
};
