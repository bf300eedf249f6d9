/** The filters that lists across all chats share. An empty value is all. */

import { useProjectChoices } from "@/data/projectNames";
import { sessions, useTable } from "@/data/tables";
import { byActivity } from "@/sessions/grouping";
import { titleOf } from "@/sessions/status";
import { Select } from "@/ui/Field";
import type { Choice } from "@/ui/Menu";
import "./insight.css";

interface Props {
  value?: string;
  onChange: (value: string | undefined) => void;
}

/** `label` is a plural, such as "Kinds". */
export function Chooser({ label, choices, value = "", onChange }: Props & { label: string; choices: Choice[] }) {
  const all = [{ value: "", name: `All ${label.toLowerCase()}` }, ...choices];
  return <Select aria-label={label} value={value} choices={all} onChange={(next) => onChange(next || undefined)} />;
}

export function ProjectChooser(props: Props) {
  return <Chooser label="Projects" choices={useProjectChoices()} {...props} />;
}

export function ChatChooser({ projectId, ...props }: Props & { projectId?: string }) {
  const chats = useTable(sessions).rows.filter((chat) => !projectId || chat.projectId === projectId);
  const choices = chats.sort(byActivity).map((chat) => ({ value: chat.id, name: titleOf(chat) }));
  return <Chooser label="Chats" choices={choices} {...props} />;
}
