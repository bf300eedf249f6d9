/** What has been written for a chat but is not yet safe on the hub. It is kept in this browser until it is. */

import type { Attachment } from "@proto/common_pb";
import { messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import type { Picked } from "@/forges/TicketName";
import { newId } from "@/lib/ids";
import { stored } from "@/lib/stored";

export interface Prompt {
  text: string;
  /** Uploaded already. */
  attachments: Attachment[];
  /** Issues and pull requests, which are read when it is sent. */
  tickets?: Picked[];
}

export interface Unsent extends Prompt {
  /** Every attempt uses it, so the prompt takes effect once. */
  requestId: string;
  steer: boolean;
  /** Empty while it is on its way. */
  error: string;
}

/** New wording for a prompt in the queue. */
export interface Edit {
  turnId: string;
  text: string;
  changed?: boolean;
}

/** What is to take an earlier prompt's place, once the chat is rewound to before it. */
export interface Rewording {
  turnId: string;
  /** It is sent as it was. */
  again: boolean;
  text: string;
  attachments: Attachment[];
  /** Something has been typed or attached, which must not be lost. */
  changed?: boolean;
}

/** Outlasts the minute that a browser may put off a hidden tab's timer. */
const HOLD_SECONDS = 120;

const EMPTY: Prompt = { text: "", attachments: [], tickets: [] };

export class Draft {
  readonly useStore;
  private sending: Promise<unknown> = Promise.resolve();

  constructor(private readonly sessionId: string) {
    this.useStore = stored(`draft.${sessionId}`, {
      ...EMPTY,
      unsent: [] as Unsent[],
      edit: undefined as Edit | undefined,
      rewording: undefined as Rewording | undefined,
    });
    for (const { requestId, error } of this.useStore.getState().unsent) {
      if (!error)
        this.mark(requestId, "The page was closed before the hub confirmed it. Trying again cannot send it twice.");
    }
  }

  write(change: Partial<Prompt>): void {
    this.useStore.setState(change);
  }

  attach(attachment: Attachment): void {
    this.write({ attachments: [...this.useStore.getState().attachments, attachment] });
  }

  addTickets(added: Picked[]): void {
    const all = [...(this.useStore.getState().tickets ?? []), ...added];
    this.write({ tickets: [...new Map(all.map((ticket) => [ticket.url, ticket])).values()] });
  }

  send(steer: boolean): void {
    const { text, attachments, tickets, unsent } = this.useStore.getState();
    const prompt = { text, attachments, tickets, steer, requestId: newId(), error: "" };
    this.useStore.setState({ ...EMPTY, unsent: [...unsent, prompt] });
    this.deliver(prompt);
  }

  deliver({ text, attachments, steer, requestId, ...prompt }: Unsent): void {
    const tickets = prompt.tickets?.map(({ url }) => url);
    this.mark(requestId, "");
    void this.inOrder(async () => {
      try {
        await hub.turns.sendPrompt({ sessionId: this.sessionId, text, attachments, tickets, steer, requestId });
        this.forget(requestId);
      } catch (error) {
        this.mark(requestId, messageOf(error));
      }
    });
  }

  /** Puts a prompt back in the composer, before whatever is there. */
  takeBack(prompt: Prompt & { requestId?: string }): void {
    const { text, attachments } = this.useStore.getState();
    this.write({
      text: [prompt.text, text].filter(Boolean).join("\n\n"),
      attachments: [...prompt.attachments, ...attachments],
    });
    this.addTickets(prompt.tickets ?? []);
    if (prompt.requestId) this.forget(prompt.requestId);
  }

  setEdit(edit: Edit | undefined): void {
    this.useStore.setState({ edit });
  }

  setRewording(rewording: Rewording | undefined): void {
    this.useStore.setState({ rewording });
  }

  /** Has the hub keep back the prompt that is being edited, for a while. */
  holdEdited(): Promise<unknown> {
    return this.inOrder(async () => {
      const turnId = this.useStore.getState().edit?.turnId;
      if (turnId) await hub.turns.editPrompt({ turnId, holdSeconds: HOLD_SECONDS });
    });
  }

  saveEdit({ turnId, text }: Edit): Promise<unknown> {
    return this.inOrder(() => hub.turns.editPrompt({ turnId, text }).then(() => this.setEdit(undefined)));
  }

  dropEdit({ turnId }: Edit): Promise<unknown> {
    this.setEdit(undefined);
    return this.inOrder(() => hub.turns.editPrompt({ turnId, holdSeconds: 0 }));
  }

  /** Requests leave one at a time, so that they arrive in order. */
  private inOrder(request: () => Promise<unknown>): Promise<unknown> {
    this.sending = this.sending.then(request, request);
    return this.sending;
  }

  private mark(requestId: string, error: string): void {
    this.useStore.setState(({ unsent }) => ({
      unsent: unsent.map((one) => (one.requestId === requestId ? { ...one, error } : one)),
    }));
  }

  private forget(requestId: string): void {
    this.useStore.setState(({ unsent }) => ({ unsent: unsent.filter((one) => one.requestId !== requestId) }));
  }
}

const drafts = new Map<string, Draft>();

export function draftOf(sessionId: string): Draft {
  const draft = drafts.get(sessionId) ?? new Draft(sessionId);
  drafts.set(sessionId, draft);
  return draft;
}
