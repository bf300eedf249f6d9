"""What the adapters have in common that speak a harness's own JSON-lines protocol."""

import asyncio
import base64
import uuid
from abc import abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any

from truss_agent.harnesses.adapter import (
    RATE_LIMIT_STATUSES,
    Adapter,
    HarnessError,
    Json,
    Launch,
    Process,
    Prompt,
    PromptFile,
    Reporter,
)
from truss_agent.harnesses.records import skipping
from truss_agent.machine.files.unlinked import read_unlinked
from truss_api import limits
from truss_api.v1 import approval_pb2, item_pb2
from truss_api.v1.approval_pb2 import Answer, Approval, ApprovalOption, Question
from truss_api.v1.common_pb2 import Setting, ToolCall
from truss_api.v1.turn_pb2 import FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED, Failure

# Those that every provider takes. Any other image is sent as a file.
IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
ALLOW = ApprovalOption(id="allow", label="Allow", kind=approval_pb2.OPTION_KIND_ALLOW_ONCE)
DENY = ApprovalOption(id="deny", label="Deny", kind=approval_pb2.OPTION_KIND_DENY_ONCE)


class NativeAdapter(Adapter):
    """Matches replies to requests, and tells prompted work from work that the harness starts itself."""

    process: Process

    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        super().__init__(launch, reporter)
        self._replies: dict[str, asyncio.Future[Json]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._woke_a_caller = False
        self._unprompted_turn = False
        # The error, or none, with which the prompted turn ends.
        self._outcome: asyncio.Future[HarnessError | None] | None = None
        self._between_prompts = asyncio.Event()
        self._between_prompts.set()

    @abstractmethod
    def receive(self, message: Json) -> None:
        """Acts on one line of output."""

    @abstractmethod
    async def submit(self, prompt: Prompt) -> bool:
        """Hands over a prompt. True if `work_ended` will end its turn, False if that is over already."""

    async def read(self) -> None:
        async for message in self.process.messages():
            problems: list[str] = []
            with skipping(f"Its {message.get('type')!r} message", problems):
                self.receive(message)
            self._report(problems)
            # Whoever waited for this message acts on it before the next is read, which may belong to another turn.
            if self._woke_a_caller:
                self._woke_a_caller = False
                await asyncio.sleep(0)
            if self._outcome and self._outcome.done():
                await self._between_prompts.wait()

    async def prompt(self, prompt: Prompt) -> None:
        self._between_prompts.clear()
        try:
            if await self.submit(prompt):
                self._outcome = asyncio.get_running_loop().create_future()
                if error := await self._outcome:
                    raise error
        finally:
            self._outcome = None
            self._between_prompts.set()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def work_began(self) -> None:
        if self._between_prompts.is_set() and not self._unprompted_turn:
            self._unprompted_turn = True
            self.reporter.begin_turn()

    def work_ended(self, error: str, failure: Failure.ValueType) -> None:
        failure = failure if error else FAILURE_UNSPECIFIED
        if self._unprompted_turn:
            self._unprompted_turn = False
            self.reporter.end_turn(error, failure)
        if self._outcome and not self._outcome.done():
            self._outcome.set_result(HarnessError(error, failure) if error else None)

    async def exchange(self, message_with_id: Callable[[str], Json]) -> Json:
        """Sends a request, and returns what `replied` is given for its id."""
        request_id = uuid.uuid4().hex
        self._replies[request_id] = asyncio.get_running_loop().create_future()
        try:
            self.process.send(message_with_id(request_id))
            return await self._replies[request_id]
        finally:
            del self._replies[request_id]

    def replied(self, request_id: str, reply: Json) -> None:
        if (future := self._replies.get(request_id)) and not future.done():
            future.set_result(reply)
            self._woke_a_caller = True

    def run_aside(self, work: Coroutine[Any, Any, None], key: str = "") -> None:
        """Runs what must wait, such as for a person, without holding up the reader. `withdraw(key)` cancels it."""
        key = key or uuid.uuid4().hex

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.pop(key, None)
            if not task.cancelled() and (error := task.exception()):
                self._report([f"{type(error).__name__}: {error}"])

        self._tasks[key] = asyncio.create_task(work)
        self._tasks[key].add_done_callback(finished)
        self._woke_a_caller = True

    def withdraw(self, key: str) -> None:
        if task := self._tasks.get(key):
            task.cancel()

    def sign_in_first(self, cause: str) -> str:
        entry = self.launch.entry
        return f"{entry.title or entry.name} is not signed in. Run `{entry.login}` on its host.\n{cause}"

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            self.reporter.notice(item_pb2.NOTICE_LEVEL_WARNING, "The harness said what Truss cannot read", problem)


def failure_of(http_status: int | None, error_type: object) -> Failure.ValueType:
    """From a provider's refusal. One that breaks off a stream has no status of its own, but has the error's type."""
    limited = http_status in RATE_LIMIT_STATUSES or error_type in ("rate_limit_error", "overloaded_error")
    return FAILURE_RATE_LIMITED if limited else FAILURE_UNSPECIFIED


def split_files(prompt: Prompt) -> tuple[list[tuple[str, str]], list[PromptFile]]:
    """The images, each as its media type and base64, and the files that can only be named."""
    images, others = [], []
    for file in prompt.files:
        try:
            if file.media_type in IMAGE_TYPES and file.path.is_file() and file.path.stat().st_size <= limits.ATTACHMENT:
                images.append((file.media_type, base64.b64encode(read_unlinked(file.path)).decode()))
            else:
                others.append(file)
        except OSError as error:
            raise HarnessError(f"Cannot read {file.path}: {error.strerror}") from error
    return images, others


def permission(tool: ToolCall, item_id: str, more_options: Iterable[ApprovalOption] = ()) -> Approval:
    if tool.command.text:
        title = "Run this command?"
    elif tool.diffs:
        title = f"Change {tool.title}?"
    else:
        title = f"Use {tool.name}?"
    options = [ALLOW, *more_options, DENY]
    return Approval(
        kind=approval_pb2.APPROVAL_KIND_PERMISSION, title=title, tool=tool, item_id=item_id, options=options
    )


def questionnaire(questions: Sequence[Json], item_id: str) -> Approval:
    """From questions in the form of Claude Code's AskUserQuestion, which our tool for pi has too."""
    approval = Approval(kind=approval_pb2.APPROVAL_KIND_QUESTION, item_id=item_id)
    approval.title = "The agent has a question" if len(questions) == 1 else "The agent has questions"
    for number, asked in enumerate(questions, 1):
        choices = [
            Setting.Choice(value=option["label"], name=option["label"], description=option.get("description"))
            for option in asked.get("options", ())
        ]
        multiple = bool(asked.get("multiSelect"))
        question = Question(id=str(number), text=asked["question"], choices=choices, multiple=multiple, free_text=True)
        approval.questions.append(question)
    return approval


def answers_by_question(approval: Approval, answer: Answer) -> dict[str, str]:
    values = {reply.question_id: ", ".join(reply.values) for reply in answer.replies}
    return {question.text: values.get(question.id, "") for question in approval.questions}


def setting(setting_id: str, name: str, value: str, choices: Iterable[Setting.Choice]) -> Setting:
    """A value that the harness took without listing it becomes a choice too."""
    listed = list(choices)
    if value and all(choice.value != value for choice in listed):
        listed.append(Setting.Choice(value=value, name=value))
    return Setting(id=setting_id, name=name, value=value, choices=listed)
