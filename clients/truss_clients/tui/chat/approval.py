"""An open approval, answered with single keys."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from truss_api.errors import TrussError
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.approval_pb2 import AnswerApprovalRequest, Approval, Reply
from truss_clients.literal import exact, literal_line
from truss_clients.sandbox_words import can_stand
from truss_clients.tool_lines import choice_value, question_lines, request_lines
from truss_clients.tui.dialogs import ask_text
from truss_clients.tui.drawing import lines
from truss_clients.tui.parts import Part

# A key that comes sooner after the card was meant for something else.
GUARD_SECONDS = 0.4

# What each key means, and does.
Keys = dict[str, tuple[str, Callable[[], Awaitable[object]]]]


class ApprovalCard(Part):
    """It keeps the focus, and scrolls its request with the arrows."""

    can_focus = True

    def __init__(self, approval: Approval) -> None:
        super().__init__()
        self.approval = approval
        self._request, self._question, self._hints = Static(), Static(), Static(classes="keys")
        self._scroll = VerticalScroll(self._request, self._question, can_focus=False)
        self._question.display = bool(approval.questions)
        self._replies: list[Reply] = []
        self._picked: list[str] = []
        self._keys: Keys = {}
        self.border_title = Content(literal_line(approval.title))

    def compose(self) -> ComposeResult:
        yield self._scroll
        yield self._hints

    def on_mount(self) -> None:
        self.attempt(self._load)

    def on_key(self, event: events.Key) -> None:
        scrolling = {"up": -1, "down": 1, "pageup": -self._scroll.size.height, "pagedown": self._scroll.size.height}
        if event.key in scrolling:
            self._scroll.scroll_relative(y=scrolling[event.key], animate=False)
        elif event.key in self._keys:
            self.action_press(event.key)
        else:
            return
        event.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self._mention_more)

    def action_press(self, key: str) -> None:
        if self.has_class("armed") and key in self._keys:
            self.attempt(self._keys[key][1])

    async def _load(self) -> None:
        self._request.update(lines((await request_lines(self.client, self.approval))[1:]))
        self._request.display = bool(str(self._request.content))
        self._offer()
        self.set_timer(GUARD_SECONDS, lambda: self.add_class("armed"))

    def _mention_more(self) -> None:
        self.border_subtitle = "↑↓ there is more to read" if self._scroll.max_scroll_y else ""

    def _offer(self) -> None:
        self._keys = self._question_keys() if self.approval.questions else self._permission_keys()
        self._keys["n"] = (
            "Decline" if self.approval.questions else "Deny",
            partial(self._answer, decision=pb.DECISION_DENY),
        )
        if self.approval.kind == pb.APPROVAL_KIND_TRUST:  # no agent is there yet to be told a reason
            for key, option in zip("yn", self.approval.options, strict=False):
                self._keys[key] = literal_line(option.label), partial(self._answer, option_id=option.id)
        elif not self.approval.project_id:
            self._keys["r"] = "Deny, saying why", self._deny_with_reason
        hints = (
            Content.assemble((key, "bold $accent"), "\xa0", meaning.replace(" ", "\xa0")).stylize(
                f"@click=focused.press('{key}')"
            )
            for key, (meaning, _) in self._keys.items()
            if meaning
        )
        patterns = literal_line(exact(", ".join(self.approval.grant_patterns)))
        always = Content(f"Always means: {patterns}\n" if "s" in self._keys else "")
        self._hints.update(always + Content("  ").join(hints))
        self.call_after_refresh(self._mention_more)

    def _permission_keys(self) -> Keys:
        approval, allow = self.approval, partial(self._answer, decision=pb.DECISION_ALLOW)
        keys: Keys = {}
        if sum(option.kind == pb.OPTION_KIND_ALLOW_ONCE for option in approval.options) <= 1:
            keys["y"] = "Allow", allow
            if approval.grant_patterns:
                keys["s"] = "Always in chat", partial(allow, grant_scope=pb.GRANT_SCOPE_SESSION)
            if approval.grant_patterns or can_stand(approval):
                keys["p"] = "Always in project", partial(allow, grant_scope=pb.GRANT_SCOPE_PROJECT)
        covered = (pb.OPTION_KIND_DENY_ONCE, pb.OPTION_KIND_ALLOW_ONCE) if keys else ()
        others = (option for option in approval.options if option.kind not in covered)
        for key, option in zip("123456789", others, strict=False):
            keys[key] = literal_line(option.label), partial(self._answer, option_id=option.id)
        return keys

    def _question_keys(self) -> Keys:
        question = self.approval.questions[len(self._replies)]
        shown = lines(question_lines(len(self._replies) + 1, question))
        self._question.update(
            shown + Text(f"\n  Picked: {literal_line(', '.join(self._picked))}" * bool(self._picked), "green")
        )
        keys: Keys = {
            key: (literal_line(choice.name or choice.value)[:24], partial(self._pick, choice.value))
            for key, choice in zip("123456789", question.choices, strict=False)
        }
        if question.free_text or not 0 < len(question.choices) <= len(keys):
            keys["o"] = "Type an answer", self._type
        if self._picked or question.optional:
            keys["enter"] = "Done" if self._picked else "Skip", self._next
        return keys

    async def _pick(self, value: str) -> None:
        self._picked = (
            [each for each in self._picked if each != value] if value in self._picked else [*self._picked, value]
        )
        if self.approval.questions[len(self._replies)].multiple:
            self._offer()
        else:
            await self._next()

    async def _type(self) -> None:
        question = self.approval.questions[len(self._replies)]
        if text := await self.ask(ask_text(question.text, "Your answer")):
            await self._pick(choice_value(question, text))

    async def _next(self) -> None:
        questions = self.approval.questions
        replies = [*self._replies, Reply(question_id=questions[len(self._replies)].id, values=self._picked)]
        last = len(replies) == len(questions)
        # If the hub refuses them, the questions start again.
        self._replies, self._picked = [] if last else replies, []
        try:
            if last:
                await self._answer(decision=pb.DECISION_ALLOW, replies=[each for each in replies if each.values])
        finally:
            self._offer()

    async def _deny_with_reason(self) -> None:
        if (note := await self.ask(ask_text("Deny", "Why; the agent is told"))) is not None:
            await self._answer(decision=pb.DECISION_DENY, note=note)

    async def _answer(self, **fields: Any) -> None:
        request = AnswerApprovalRequest(approval_id=self.approval.id, **fields)
        self.remove_class("armed")
        try:
            await self.client.call(self.client.approvals.AnswerApproval, request)
        except TrussError:
            self.add_class("armed")
            raise
