"""What happens in a chat. Front ends draw events; the records among them are saved, and fold into the history."""

from typing import Literal

from msgspec import Struct

from truss_mm import Json


class _Event(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    # As the model wrote them, so not always JSON.
    arguments: str
    # As for a reply.
    echo: Json = {}


class Change(Struct, frozen=True):
    # None for a new file.
    old: str | None
    new: str


class Action(Struct, frozen=True, omit_defaults=True):
    """A tool call as a person is shown it."""

    call: ToolCall
    kind: Literal["read", "edit", "execute", "other"]
    title: str
    path: str = ""
    change: Change | None = None


class Opened(_Event, frozen=True):
    folder: str


class Asked(_Event, frozen=True):
    text: str
    # As data: URLs.
    images: tuple[str, ...] = ()


class Called(_Event, frozen=True, rename="camel"):
    """One request to the model. It is shown when it starts, and recorded once it has a duration."""

    id: str
    model: str
    provider: str
    start_time: str
    retry_of: str = ""
    first_token_ms: int | None = None
    duration_ms: int | None = None
    # Not counting those read from the cache or written to it.
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    http_status: int | None = None
    stop_reason: str = ""
    error: str = ""


class Replied(_Event, frozen=True):
    text: str
    thought: str = ""
    calls: tuple[ToolCall, ...] = ()
    # The size of the whole conversation with this reply, if the server counted it.
    tokens: int = 0
    truncated: bool = False
    # Fields that the server gave with it and wants back, such as its reasoning or a signature; and which server.
    echo: Json = {}
    provider: str = ""


class Ran(_Event, frozen=True):
    action: Action
    output: str
    failed: bool = False
    exit_code: int | None = None


class Settled(_Event, frozen=True):
    """A turn broke off: its unanswered question is dropped, and its unfinished calls are answered."""


class Compacted(_Event, frozen=True):
    summary: str
    # How many messages, from the first, the summary replaces; and how many follow.
    replaced: int
    kept: int
    tokens_before: int
    tokens_after: int

    @property
    def report(self) -> str:
        return (
            f"Compacted {self.replaced} of {self.replaced + self.kept} messages into a summary: "
            f"about {self.tokens_before:,} tokens are now about {self.tokens_after:,}."
        )


class Cleared(_Event, frozen=True):
    pass


class Granted(_Event, frozen=True):
    scope: str


class ModelChosen(_Event, frozen=True):
    model: str


class Delta(_Event, frozen=True):
    """A piece of the reply that is being written."""

    text: str
    thought: bool = False


class Proposed(_Event, frozen=True):
    action: Action


class Running(_Event, frozen=True):
    action: Action
    # All of it so far.
    output: str = ""


class Notice(_Event, frozen=True):
    text: str
    warning: bool = False


Record = Opened | Asked | Called | Replied | Ran | Settled | Compacted | Cleared | Granted | ModelChosen
Event = Record | Delta | Proposed | Running | Notice
