"""The requests that wait for a person: permissions, and elicitations."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from acp.exceptions import RequestError
from acp.schema import RequestPermissionRequest

from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.tools import tool_text
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.adapter import Json, Reporter
from truss_agent.harnesses.forms import form_content, form_questions
from truss_agent.harnesses.rows import first_line
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Answer, Approval, ApprovalOption

_OPTION_KINDS = {
    "allow_once": approval_pb2.OPTION_KIND_ALLOW_ONCE,
    "allow_always": approval_pb2.OPTION_KIND_ALLOW_ALWAYS,
    "reject_once": approval_pb2.OPTION_KIND_DENY_ONCE,
    "reject_always": approval_pb2.OPTION_KIND_DENY_ALWAYS,
}
_TITLES = {
    "execute": "Run this command?",
    "edit": "Make this change?",
    "delete": "Delete this?",
    "move": "Move this?",
    "read": "Read this?",
    "fetch": "Fetch this?",
}
# A card closes a little before the agent stops waiting, so that no answer is shown as taken that came too late.
_SHARE_OF_TIMEOUT = 0.98


class Asking:
    def __init__(
        self, reporter: Reporter, transcript: Transcript, quirks: Quirks, on_declined: Callable[[str], Awaitable[None]]
    ) -> None:
        """`on_declined` gets a person's note for the agent, if any: the protocol's answers have no room for one."""
        self._reporter = reporter
        self._transcript = transcript
        self._quirks = quirks
        self._on_declined = on_declined
        # By elicitation id, the cards that ask for a visit to a page.
        self._visits: dict[str, asyncio.Future[Answer | None]] = {}

    async def permission(self, params: Json) -> Json:
        options = RequestPermissionRequest.model_validate(params).options
        tools = self._transcript.tools
        self._transcript.end_text()
        tool = tools.asked_about(params["toolCall"])
        kind, call = tools.kind(tool), tools.describe(tool)
        approval = Approval(
            kind=approval_pb2.APPROVAL_KIND_PLAN if kind == "switch_mode" else approval_pb2.APPROVAL_KIND_PERMISSION,
            title=_TITLES.get(kind) or (call.title if kind == "switch_mode" else "Use this tool?"),
            tool=call,
            item_id=tool.item_id,
            options=[ApprovalOption(id=o.option_id, label=o.name, kind=_OPTION_KINDS[o.kind]) for o in options],
        )
        reason = tool_text(params["toolCall"]).removesuffix(f"$ {call.command.text}").strip()
        title = tool.fields.get("title", "")
        if not call.command.text and first_line(title) != title.strip():
            reason = f"{title}\n\n{reason}"  # it may be all that the agent says of what would run
        if reason:
            approval.description.text = reason
        if timeout := self._quirks.permission_timeout:
            approval.expire_time.FromDatetime(datetime.now(UTC) + timedelta(seconds=timeout * _SHARE_OF_TIMEOUT))

        answer = await self._reporter.ask(approval)
        await self._report_if_declined(answer, f"your request ({call.title})")
        if answer is None or not answer.option_id:
            return {"outcome": {"outcome": "cancelled"}}
        if answer.allowed and not tool.ended:
            tool.fields["status"] = "in_progress"
            tools.show(tool)
        return {"outcome": {"outcome": "selected", "optionId": answer.option_id}}

    async def elicit(self, params: Json) -> Json:
        message = params["message"]
        approval = Approval(kind=approval_pb2.APPROVAL_KIND_QUESTION, title=first_line(message))
        if approval.title != message.strip():
            approval.description.text = message
        self._transcript.end_text()
        match params:
            case {"mode": "form", "requestedSchema": dict(schema)}:
                approval.questions.extend(form_questions(schema))
                answer = await self._reporter.ask(approval)
            case {"mode": "url", "url": str(url)} if urlsplit(url).scheme in ("http", "https"):
                approval.url = url
                answer = await self._ask_for_visit(params["elicitationId"], approval)
            case _:
                raise RequestError.invalid_params({"details": "an elicitation needs a form, or an http(s) address"})
        await self._report_if_declined(answer, "to answer your question")
        if answer is None or not answer.allowed:
            return {"action": "cancel" if answer is None else "decline"}
        if params["mode"] == "url":
            return {"action": "accept"}
        return {"action": "accept", "content": form_content(params["requestedSchema"], answer.replies)}

    async def complete_visit(self, params: Json) -> None:
        """The person has done what the page asked, whether or not they have told the card."""
        if card := self._visits.pop(params["elicitationId"], None):
            card.cancel()

    async def _ask_for_visit(self, elicitation_id: str, approval: Approval) -> Answer | None:
        card = self._visits[elicitation_id] = asyncio.ensure_future(self._reporter.ask(approval))
        try:
            await asyncio.wait([card])
            return Answer(allowed=True) if card.cancelled() else card.result()
        finally:
            card.cancel()
            self._visits.pop(elicitation_id, None)

    async def _report_if_declined(self, answer: Answer | None, what: str) -> None:
        if answer is None or not answer.allowed:
            await self._on_declined(f"I declined {what}. My reason: {answer.note}" if answer and answer.note else "")
