"""A whole session as a document. It is read a page at a time, so a session at work may have moved on by the end."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from truss_api import limits
from truss_api.v1 import approval_pb2, item_pb2
from truss_api.v1.common_pb2 import Body, ToolCall
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_server.chat.exports.markdown import fenced, plain, prose, quoted
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.turns.record import status_word
from truss_server.chat.turns.rows import all_turns
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader

M = TypeVar("M", bound=Message)


async def as_json_lines(database: Database, session: Session) -> AsyncIterator[str]:
    yield _line("session", session)
    async with database.read() as db:
        turns = [await _made_whole(db, turn) for turn in await all_turns(db, session.id)]
    for turn in turns:
        yield _line("turn", turn)
    async for item in _whole_items(database, session.id):
        yield _line("item", item)


async def as_markdown(database: Database, session: Session) -> AsyncIterator[str]:
    """Only Truss starts a turn, whatever anybody said."""
    facts = (session.harness, session.model, session.folder, session.create_time.ToJsonString())
    yield f"# {plain(session.title or 'Untitled')}\n\n{plain(' · '.join(filter(None, facts)))}\n"
    async for item in _whole_items(database, session.id):
        text = await asyncio.to_thread("\n\n".join, filter(None, _blocks(item)))
        if text:
            yield f"\n{quoted(text) if item.parent_id else text}\n"


async def _whole_items(database: Database, session_id: str) -> AsyncIterator[Item]:
    position, more = None, True
    while more:
        async with database.read() as db:
            rows, more = await items.listing(session_id).after(db, position, limits.DEFAULT_PAGE_ROWS)
            page = await items.assemble(db, rows)
            for row, item in zip(rows, page, strict=True):
                item.text = (await texts.whole(db, row)).decode()
                position = item.position
                await _made_whole(db, item)
        for item in page:
            yield item


async def _made_whole(db: Reader, message: M) -> M:
    """Puts the whole text into every Body in the message."""
    if isinstance(message, Body) and message.digest:
        message.text, message.size, message.digest = await bodies.read_text(db, message), 0, ""
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                await _made_whole(db, child)
    return message


def _line(name: str, message: Message) -> str:
    return json.dumps({name: MessageToDict(message)}) + "\n"


def _blocks(item: Item) -> Iterator[str]:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "message" if item.message.speaker == item_pb2.SPEAKER_USER:
            yield from ("## User", prose(item.text))
            yield "\n".join(f"- Attached: {plain(attachment.name)}" for attachment in item.message.attachments)
        case "message":
            yield from ("## Agent", prose(item.text))
        case "thought":
            yield quoted(f"*Thinking*\n\n{prose(item.text)}")
        case "tool_call":
            yield f"**{plain(item.tool_call.name or 'Tool')}** ({status}) {plain(item.tool_call.title)}"
            yield from _tool_blocks(item.tool_call)
            yield fenced(item.text)
        case "approval":
            yield from _approval_blocks(item.approval)
        case "plan":
            marks = {item_pb2.ITEM_STATUS_COMPLETED: "x"}
            yield "\n".join(f"- [{marks.get(step.status, ' ')}] {plain(step.text)}" for step in item.plan.entries)
        case "subagent":
            yield from (f"**Subagent** ({status}) {plain(item.subagent.description)}", prose(item.text))
        case "checkpoint":
            yield "*Files restored*" if item.checkpoint.restored_id else "*Files changed*"
            yield "\n".join(f"- {plain(file.path)} (+{file.added} -{file.removed})" for file in item.checkpoint.files)
        case "notice":
            yield from (f"*{plain(item.notice.title)}*", fenced(item.text))
        case _:
            yield fenced(item.text)


def _tool_blocks(tool: ToolCall) -> Iterator[str]:
    yield fenced(tool.command.text, "sh")
    yield fenced(tool.input.text, "json")
    for diff in tool.diffs:
        yield fenced(f"--- {diff.path}\n+++ {diff.path}\n{diff.patch.text}", "diff")


def _approval_blocks(approval: approval_pb2.Approval) -> Iterator[str]:
    answer = approval.answer
    verdict = f"{'allowed' if answer.allowed else 'denied'} by {answer.actor}" if answer.actor else "not answered"
    yield f"**{plain(approval.title)}** {plain(verdict)}{plain(answer.note and f': {answer.note}')}"
    yield prose(approval.description.text)
    if not approval.item_id:
        yield from _tool_blocks(approval.tool)
    replies = {reply.question_id: ", ".join(reply.values) for reply in answer.replies}
    yield "\n".join(f"- {plain(q.text)} {plain(replies.get(q.id, ''))}" for q in approval.questions)
