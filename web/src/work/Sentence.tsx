/** The hub puts commands in backticks. */
export function Sentence({ children }: { children: string }) {
  return children.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
