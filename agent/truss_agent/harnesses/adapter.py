"""The contract between the node and the code that drives one kind of harness.

The node owns processes, turns, deadlines and the spool. An adapter only translates.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from truss_agent.machine.processes.tree import PERSON, Owner, ProcessTree
from truss_api.manifest import HarnessEntry, SandboxEntry
from truss_api.v1.approval_pb2 import Answer, Approval
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import Item, NoticeLevel
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.turn_pb2 import FAILURE_UNSPECIFIED, Failure

Json = dict[str, Any]

# What to call the MCP server at `Launch.tools_url`.
TOOLS_SERVER_NAME = "truss"
# Gives that address to `trussctl mcp`, for a harness that reaches the tools through it.
TOOLS_URL_VARIABLE = "TRUSS_TOOLS_URL"
# In the environment of a harness that works in a worktree: the project's checkout, if this host has one.
CHECKOUT_VARIABLE = "TRUSS_CHECKOUT"
# In the environment of a harness that runs in Truss's sandbox.
CONFINED_VARIABLE = "TRUSS_CONFINED"
# A provider's HTTP statuses for too many requests, and for an overload.
RATE_LIMIT_STATUSES = (429, 503, 529)


class HarnessError(Exception):
    """The harness refused or failed. The message is for a person: one line of cause, then any detail."""

    def __init__(self, message: str, failure: Failure.ValueType = FAILURE_UNSPECIFIED) -> None:
        super().__init__(message)
        self.failure = failure


class HarnessUnusable(HarnessError):
    """As HarnessError, and the process cannot go on. The node ends it, and the next prompt resumes in a new one."""


class ConversationLost(HarnessError):
    """From `open`, `start` or `read`: it cannot resume, copy or cut the chat. A new one is handed the transcript."""


class Process(Protocol):
    """A harness's process, which speaks JSON lines. The node ends it and everything that it started."""

    def messages(self) -> AsyncIterator[Json]:
        """Each JSON object on stdout, in order, until it closes; for one reader.

        Every string in them is valid Unicode. Junk and overlong lines become notices. Reading pauses while the spool
        is full.
        """

    def send(self, message: Json) -> None:
        """Queues one line for stdin. Sending to a dead process does nothing."""

    @property
    def stderr(self) -> str:
        """The last few KiB that it wrote there."""


class Reporter(Protocol):
    """Where an adapter says what its harness does. Calls take effect in order, and only `ask` waits.

    Text may be of any size, in a `Body.text` too: the node splits and stores it.
    """

    def put(self, item: Item) -> None:
        """Adds an item, or replaces all of it but its text, which `append` and `replace_text` write.

        Set `id`, `status`, one kind and any `parent_id`. The id must be new to the session, not just to this process:
        the node sees to that by qualifying ids (and the fields that refer to them) with the process's own. The item
        belongs to the turn in which it was first put. When a turn ends, the node completes its open messages and
        thoughts and closes its open tool calls, except those of a subagent that is still running in the background.
        """

    def append(self, item_id: str, text: str) -> None: ...

    def replace_text(self, item_id: str, text: str) -> None:
        """Sets an item's whole text. Only what is new is sent on, so cumulative updates are cheap."""

    def notice(self, level: NoticeLevel.ValueType, title: str, detail: str = "") -> None: ...

    def facts(self, facts: SessionFacts) -> None: ...

    def ask(self, approval: Approval) -> Awaitable[Answer | None]:
        """Opens an approval at once. Set what is asked; the node sets its id and turn.

        None means that it lapsed: its turn was cancelled, or its `expire_time` passed. Cancelling the awaitable takes
        the request back. The tool call named by `item_id` shows as pending meanwhile; if it is denied, or the request
        expires, that item stays denied whatever is put later.
        """

    def begin_turn(self) -> None:
        """The harness has started work that nobody prompted. Prompts wait until `end_turn`."""

    def end_turn(self, error: str = "", failure: Failure.ValueType = FAILURE_UNSPECIFIED) -> None:
        """Ends the turn that `begin_turn` began."""

    def mark(self, *, before: str = "", after: str = "") -> None:
        """Says where a copy of the conversation can be cut, in words that come back as `Launch.fork_cut`.

        `before` leaves out the work that is under way, and is given as that begins, unless the conversation is empty.
        `after` keeps all of it, and is given before its turn ends.
        """

    def background(self, commands: Sequence[str]) -> None:
        """Names all the commands that the harness now runs in the background. A card's checks wait for them."""


@dataclass(frozen=True)
class Launch:
    """What one harness process is to be."""

    entry: HarnessEntry
    # The program as it was found, with the arguments of its entry and profile.
    command: Sequence[str]
    # Its whole environment.
    env: Mapping[str, str]
    folder: Path
    # Values by setting id, to be in force before the first prompt. "model" and "mode" mean the same on all harnesses.
    settings: Mapping[str, str]
    # The conversation to resume. Empty starts one.
    native_id: str
    # With no `native_id`: start from a copy of this conversation.
    fork_native_id: str
    # Starts a command in `folder`, with `env` and these variables more. Call it once.
    spawn: Callable[[Sequence[str], Mapping[str, str]], Awaitable[Process]]
    # Start any other command as a `Child` of this, so that it ends with the harness.
    owner: Owner
    # For files that the process is to read. No other agent can, and it lasts as long as the process.
    scratch: Path
    # Whether its sandbox hides a path, whose links are resolved.
    is_hidden: Callable[[Path], bool]
    # It is started only to list its models and gets no prompt, so it should store no conversation.
    probe: bool = False
    # What the session had cost before this process.
    cost_usd: float = 0.0
    # With the model tap on: gives the URL to use in place of a provider's base URL.
    route: Callable[[str], str] | None = None
    # Truss's MCP server, which takes TRUSS_TOKEN of `env` as a bearer token. Empty: hand the harness none.
    # The hub guards these tools, so the harness need not ask before it calls one.
    tools_url: str = ""
    # Where the copy of `fork_native_id` ends, from a mark. Empty takes it whole. Never take more than was asked for:
    # raise ConversationLost. The original must stay as it is.
    fork_cut: str = ""


@dataclass
class Redirection:
    """A process that is about to start behind the model tap. A `Redirector` adds to its `args` and `variables`."""

    command: Sequence[str]
    # The tap takes its proxy and certificates from this. A redirector replaces it if the harness's settings add to it.
    env: Mapping[str, str]
    folder: Path
    # As in Launch.
    route: Callable[[str], str]
    # These two are as in Launch.
    scratch: Path
    owner: Owner = PERSON
    args: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


# Called on a thread. It raises HarnessError, with the reason, if this harness as it is set up cannot be tapped.
Redirector = Callable[[Redirection], None]


# Given its command and environment: whether the person has told the harness itself to trust a folder, or None if they
# have not said. Called on a thread.
OwnTrust = Callable[[Sequence[str], Mapping[str, str], Path], bool | None]

# Given its command and environment: what its own settings need of the sandbox, besides what its manifest says. It must
# read no file that an agent can write. Called on a thread.
OwnNeeds = Callable[[Sequence[str], Mapping[str, str]], SandboxEntry]


@dataclass(frozen=True)
class PromptFile:
    """An attachment, saved on this host, or a file or folder that the text mentions with `@`."""

    # Its links are resolved, and the agent may read it. Read it with `read_unlinked`, in case it has become a link.
    path: Path
    media_type: str
    mentioned: bool = False


@dataclass(frozen=True)
class Prompt:
    text: str
    files: Sequence[PromptFile] = ()


class Adapter(ABC):
    """Drives one process, from its start to its end.

    The node calls `open`, then runs `read` as a task for the life of the process, and beside it calls `start`, then
    `prompt` for one turn at a time. When `read` returns, the node cancels every other call and reports the exit.
    """

    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        self.launch = launch
        self.reporter = reporter

    @abstractmethod
    async def open(self) -> None:
        """Spawns the process."""

    @abstractmethod
    async def read(self) -> None:
        """Translates its output until that ends, between turns too."""

    @abstractmethod
    async def start(self) -> None:
        """Makes it ready for a prompt, and reports its native id and settings.

        Raises ConversationLost if the conversation cannot be resumed. Replayed history is dropped.
        """

    @abstractmethod
    async def prompt(self, prompt: Prompt) -> None:
        """Returns when the turn is over, retries included, or was cancelled. Raises HarnessError if it failed."""

    @abstractmethod
    async def cancel(self) -> None:
        """Asks the harness to stop its turn. If the turn does not end soon, the node ends the process."""

    @abstractmethod
    async def configure(self, setting_id: str, value: str) -> None:
        """Switches a setting and reports the settings. If refused, reports them unchanged and raises HarnessError."""

    async def steer(self, prompt: Prompt) -> bool:
        """Adds a prompt to the running turn. False if it could not: the node then runs it as the next turn."""
        return False

    async def leave(self) -> None:
        """Says goodbye to a harness that has started, before the node ends it. The node waits a second at most."""
        return

    async def close(self) -> None:
        """Lets go of whatever the adapter holds. Called once, after the process has ended."""
        return


@dataclass
class StoredItem:
    """An item of a stored chat. Its id must be the same each time that the chat is read."""

    item: Item
    text: str = ""
    time: datetime | None = None


@dataclass
class StoredTurn:
    prompt: str
    time: datetime | None = None
    # What followed the prompt.
    items: list[StoredItem] = field(default_factory=list)
    # As for `Reporter.mark`.
    before: str = ""
    after: str = ""


class History(ABC):
    """Reads the chats that a harness has stored. It never writes there. The node calls it on a thread."""

    # For a program that it must start and ask. The node sets it.
    tree: ProcessTree
    # That program is the harness, so it is confined as the harness is, and `env` and `command` are those for that.
    starts_harness = False

    def __init__(self, env: Mapping[str, str], command: Sequence[str] = ()) -> None:
        """`env` is the harness's environment, which says where it keeps them, and `command` what starts it."""
        self.env = env
        self.command = command
        # A line for each file or record that was skipped, naming it and the fault.
        self.problems: list[str] = []

    @abstractmethod
    def sessions(self) -> Iterator[NativeSession]:
        """In any order, and without `harness` set."""

    @abstractmethod
    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        """Raises HarnessError if there is no such chat."""

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        """As `turns`, from the first, before each prompt of a chat that may have gone on in the harness's own terminal.

        Override it to give none at all where it is quick to see that nothing was said after that time.
        """
        return self.turns(native_id)
