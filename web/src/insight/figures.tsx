/** The small parts that the panels about calls and costs share. */

import { PartKind } from "@proto/call_pb";
import type { PromptShares } from "@proto/item_pb";
import type { Session } from "@proto/session_pb";
import { Radio } from "lucide-react";
import type { ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { useHarnessOf } from "@/data/tables";
import { compact } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Dot, type Tone } from "@/ui/Status";
import { reportFailure, toast } from "@/ui/Toasts";
import "./insight.css";

export const SHARES: [name: Exclude<keyof PromptShares, `$${string}`>, title: string, tone: Tone][] = [
  ["system", "System", "faint"],
  ["tools", "Tools", "purple"],
  ["rules", "Rules", "cyan"],
  ["memory", "Memory", "orange"],
  ["conversation", "Conversation", "pink"],
];

export const PART_NAMES: Record<PartKind, string> = {
  [PartKind.UNSPECIFIED]: "Part",
  [PartKind.TOOL]: "Tool",
  [PartKind.SYSTEM]: "System",
  [PartKind.USER]: "User",
  [PartKind.ASSISTANT]: "Assistant",
  [PartKind.THOUGHT]: "Thought",
  [PartKind.TOOL_CALL]: "Tool call",
  [PartKind.TOOL_RESULT]: "Tool result",
  [PartKind.MEDIA]: "Media",
};

/** In a table, where there is no room for the words. */
export function Unreported() {
  return (
    <span className="faint" role="img" aria-label="Not reported" title="Not reported">
      –
    </span>
  );
}

/** Large figures side by side, by what each is. */
export function Figures({ values }: { values: Record<string, ReactNode> }) {
  return (
    <dl className="figures">
      {Object.entries(values).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value ?? <span className="figures-absent">not reported</span>}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Meter({ share, tone = "purple" }: { share: number; tone?: Tone }) {
  return (
    <div className="meter" aria-hidden>
      <i className={tone} style={{ width: `${Math.min(share, 1) * 100}%` }} />
    </div>
  );
}

/** `size` is the window's, where that is known. */
export function SharesBar({ shares, size }: { shares: PromptShares; size?: number }) {
  const whole = Math.max(
    size ?? 0,
    SHARES.reduce((total, [name]) => total + shares[name], 0),
  );
  const present = SHARES.filter(([name]) => shares[name] > 0);
  return (
    <div className="stack">
      <div className="meter" aria-hidden>
        {present.map(([name, , tone]) => (
          <i key={name} className={tone} style={{ width: `${(shares[name] / whole) * 100}%` }} />
        ))}
      </div>
      <ul className="row wrap small muted legend" aria-label="Estimated tokens by part">
        {present.map(([name, title, tone]) => (
          <li key={name} className="row">
            <Dot tone={tone} />
            {title} ~{compact(shares[name])}
          </li>
        ))}
      </ul>
    </div>
  );
}

/** Draws nothing for a viewer, or for a harness that cannot be tapped. */
export function TapSwitch({ session, wordy }: { session: Session; wordy?: boolean }) {
  const tappable = useHarnessOf(session)?.tappable;
  if (!useIsOperator() || !tappable || (wordy && session.tap)) return null;
  async function toggle() {
    await hub.sessions.updateSession({ sessionId: session.id, tap: !session.tap });
    toast(session.tap ? "The tap is off from the next turn." : "The tap records each call from the next turn.");
  }
  return (
    <Button
      variant={wordy ? "plain" : "chip"}
      icon={Radio}
      aria-pressed={wordy ? undefined : session.tap}
      title="Record each model request and response"
      onClick={() => reportFailure(toggle())}
    >
      {wordy ? "Turn the tap on" : "Tap"}
    </Button>
  );
}
