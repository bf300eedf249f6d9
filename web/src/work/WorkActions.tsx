import type { Work } from "@proto/work_pb";
import { Ellipsis } from "lucide-react";
import { Fragment, useRef, useState } from "react";
import { CommandItems } from "@/shell/CommandItems";
import { type Command, useCommands } from "@/shell/commands";
import { Button, IconButton } from "@/ui/Button";
import { Menu, MenuSeparator } from "@/ui/Menu";
import { reportFailure } from "@/ui/Toasts";
import { nextStepOf, otherCommands } from "./commands";

interface Props {
  work: Work;
  /** The chat that a step for an agent goes to. */
  sessionId?: string;
  /** One more section of its menu after the first, and one at its end. */
  reviewing?: Command[];
  more?: Command[];
}

/** The button for its next step, and the menu of all else. The palette gets them too. */
export function WorkActions({ work, sessionId, reviewing = [], more = [] }: Props) {
  const next = nextStepOf(work, sessionId);
  const [steps = [], ...others] = otherCommands(work, sessionId);
  const sections = [steps, reviewing, ...others, more].filter((section) => section.length > 0);
  useCommands([next ?? [], ...sections].flat());
  if (sections.length === 0) return null;
  return (
    <span className="row work-actions">
      <StepButton step={next} primary />
      <Menu align="end" trigger={<IconButton icon={Ellipsis} variant="plain" label={`Actions: ${work.branch}`} />}>
        {sections.map((commands, index) => (
          <Fragment key={index}>
            {index > 0 && <MenuSeparator />}
            <CommandItems commands={commands} />
          </Fragment>
        ))}
      </Menu>
    </span>
  );
}

/** Each step gets a button of its own, so a second press never takes the one after. The focus waits just before it. */
export function StepButton({ step, primary }: { step?: Pick<Command, "title" | "run">; primary?: boolean }) {
  const place = useRef<HTMLSpanElement>(null);
  const [busy, setBusy] = useState(false);
  async function take() {
    place.current?.focus();
    setBusy(true);
    try {
      await step?.run();
    } finally {
      setBusy(false);
    }
  }
  return (
    <span ref={place} className="row step-place" tabIndex={-1}>
      {step && (
        <Button
          key={step.title}
          variant={primary ? "primary" : "plain"}
          busy={busy}
          onClick={() => reportFailure(take())}
        >
          {step.title}
        </Button>
      )}
    </span>
  );
}
