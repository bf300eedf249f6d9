"""The small Python API: chats, worktrees, cards and previews. It is a Client too, so every RPC is within reach."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from truss_api.channel import Target
from truss_api.enums import value_of
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import approval_pb2, item_pb2
from truss_api.v1.approval_pb2 import AnswerApprovalRequest, Approval
from truss_api.v1.item_pb2 import Item
from truss_api.v1.preview_pb2 import PreviewPlace
from truss_api.v1.rewind_pb2 import Rewind, RewindFiles, RewindPoint
from truss_api.v1.sandbox_pb2 import SandboxLevel
from truss_api.v1.session_pb2 import ApprovalMode, CreateSessionRequest, Session
from truss_api.v1.task_pb2 import Brief
from truss_api.v1.task_service_pb2 import CreateTaskRequest, TaskDraft
from truss_api.v1.turn_pb2 import CancelTurnRequest, SendPromptResponse, Turn
from truss_clients.cards import Card
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.endpoint import Endpoint
from truss_clients.new_chat import worktree_choice
from truss_clients.opinions import Comparison, SecondOpinion
from truss_clients.previews import Preview
from truss_clients.queries import folder_on_host, get_session, get_task, get_work
from truss_clients.rewinds import Rewinding, prompt_sent
from truss_clients.trains import Train
from truss_clients.transcript import Entry, Transcript
from truss_clients.watch import follow
from truss_clients.worktrees import Worktree


def connect(hub: str = "", token: str = "", certificate: Path | None = None) -> Truss:
    """For `async with`. With no arguments it finds the hub and the token as `trussctl` does."""
    return Truss(Endpoint(Target.parse(hub, certificate), token) if hub or token else Endpoint.from_environment())


@dataclass(frozen=True)
class Text:
    """More of what the agent says."""

    item_id: str
    text: str


class Truss(Client):
    async def run(
        self,
        harness: str,
        prompt: str,
        *,
        folder: str | os.PathLike[str] = ".",
        host: str = "",
        model: str = "",
        approve: Literal["ask", "all", "none"] = "ask",
        sandbox: Literal["off", "files", "network"] | None = None,
        worktree: bool = False,
        branch: str = "",
        start_point: str = "",
        target: str = "",
        share: str = "",
        stack_on: str = "",
        issues: Sequence[str] = (),
    ) -> Run:
        """Starts a session, and returns once its first prompt is stored.

        `worktree` gives it one of its own, and `branch`, `start_point` or `target` implies that. `share` names one.
        `start_point` may be a pull request. That and `issues`, by number or URL, go to the agent with the prompt.
        `stack_on` names a worktree for its own to stand on.
        """
        draft = Draft.of(prompt, tickets=issues)
        choice = worktree_choice(
            prompt,
            worktree=worktree,
            branch=branch,
            start_point=start_point,
            target=target,
            share=share,
            stack_on=stack_on,
        )
        request = CreateSessionRequest(
            harness=harness, host_id=host, folder=folder_on_host(folder), model=model, worktree=choice
        )
        request.approval_mode = value_of(ApprovalMode, approve)
        request.sandbox = value_of(SandboxLevel, sandbox)
        session = (await self.call(self.sessions.CreateSession, request)).session
        if start_point:
            draft = draft.with_pull(await get_work(self, session.worktree_id))
        return Run(self, session, await draft.send(self, session.id))

    async def send(self, session_id: str, prompt: str, *, attach: Iterable[Path] = (), steer: bool = False) -> Run:
        session = await get_session(self, session_id)
        return Run(self, session, await Draft.of(prompt, attach).send(self, session.id, steer=steer))

    async def rewind(self, session_id: str, turn: int, *, keep_files: bool = False) -> Rewind:
        """Takes a chat and its changes to the files back to before that turn, from 1. `return_to` undoes it."""
        session = await get_session(self, session_id)
        rewinding = Rewinding(self, session, RewindPoint(number=turn), files=RewindFiles(keep=keep_files))
        return (await rewinding.rewind()).rewind

    async def edit(
        self,
        session_id: str,
        turn: int,
        prompt: str | None = None,
        *,
        attach: Iterable[Path] = (),
        keep_files: bool = False,
        harness: str = "",
        model: str = "",
    ) -> Run:
        """As `rewind`, and sends the prompt with that turn's attachments. With none it tries the turn's own again."""
        session, files = await get_session(self, session_id), RewindFiles(keep=keep_files)
        rewinding = Rewinding(self, session, RewindPoint(number=turn), files=files, harness=harness, model=model)
        sent = prompt_sent(await rewinding.rewind(await rewinding.prompt_of(prompt, list(attach))))
        return Run(self, await get_session(self, session.id), sent)

    async def return_to(self, rewind: Rewind, *, keep_files: bool = False) -> Rewind | None:
        """Brings back what it set aside. Gives the rewind that holds what had been said since, if anything had."""
        session = await get_session(self, rewind.session_id)
        response = await Rewinding(self, session, rewind_id=rewind.id, files=RewindFiles(keep=keep_files)).go_back()
        return response.rewind if response.HasField("rewind") else None

    def opinion(self, work_id: str) -> SecondOpinion:
        """Of the worktree that has this id, or whose chat or card has."""
        return SecondOpinion(self, work_id)

    def comparison(self, task_id: str) -> Comparison:
        """Of the attempts at a card that is raced."""
        return Comparison(self, task_id)

    async def worktree(self, work_id: str) -> Worktree:
        """By its own id, or that of a chat in it or of its card."""
        return Worktree(self, await get_work(self, work_id))

    async def train(self, *work_ids: str) -> Train:
        """Worktrees that are to be merged together, each named as in `worktree`."""
        return Train(self, [await get_work(self, each) for each in work_ids])

    async def preview(
        self, work_id: str = "", name: str = "", *, folder: str | os.PathLike[str] = ".", host: str = ""
    ) -> Preview:
        """Starts a dev server if need be: that of a worktree, a card or a chat, or else of a folder's checkout."""
        place = PreviewPlace(work_id=work_id) if work_id else PreviewPlace(host_id=host, folder=folder_on_host(folder))
        return await Preview.start(self, place, name)

    async def card(self, task_id: str) -> Card:
        return Card(self, await get_task(self, task_id))

    async def add_card(
        self,
        title: str,
        prompt: str = "",
        *,
        folder: str | os.PathLike[str] = ".",
        host: str = "",
        checks: Iterable[str] = (),
        target: str = "",
        after: Iterable[str] = (),
        issue: str = "",
        stack_on: str = "",
    ) -> Card:
        """With no `checks` it has those of truss.toml. `after` names the cards that must be merged first.

        `issue` is the number or URL of one to close, or of a pull request to go on with. `title` may then be empty.
        `stack_on` names a worktree or a card for it to stand on.
        """
        draft = TaskDraft(title=title, brief=Brief(prompt=prompt), host_id=host, folder=folder_on_host(folder))
        draft.MergeFrom(TaskDraft(checks=checks, target=target, dependencies=after, ticket=issue, stack_on=stack_on))
        return Card(self, (await self.call(self.tasks.CreateTask, CreateTaskRequest(draft=draft))).task)

    async def approve(
        self,
        approval: Approval,
        *,
        option: str = "",
        replies: Mapping[str, Sequence[str]] | None = None,
        always: Literal["session", "project"] | None = None,
    ) -> None:
        """`replies` answer its questions, by their ids. `always` also grants what it asks for."""
        request = AnswerApprovalRequest(approval_id=approval.id, decision=approval_pb2.DECISION_ALLOW, option_id=option)
        request.grant_scope = value_of(approval_pb2.GrantScope, always)
        for question_id, values in (replies or {}).items():
            request.replies.add(question_id=question_id, values=values)
        await self.call(self.approvals.AnswerApproval, request)

    async def deny(self, approval: Approval, note: str = "") -> None:
        request = AnswerApprovalRequest(approval_id=approval.id, decision=approval_pb2.DECISION_DENY, note=note)
        await self.call(self.approvals.AnswerApproval, request)


class Run:
    """One prompt's work. It goes on whether or not it is watched."""

    def __init__(self, client: Client, session: Session, sent: SendPromptResponse) -> None:
        self.session = session
        self._client = client
        self._sent = sent
        self._transcript = Transcript(session)
        self._transcript.turns[sent.turn.id] = sent.turn

    @property
    def turn(self) -> Turn:
        """As last watched. For a prompt that steered, the turn that it joined."""
        return self._transcript.turns.get(self._transcript.working_turn_id(self._sent.turn.id), self._sent.turn)

    @property
    def text(self) -> str:
        """What the agent has said, as last watched."""
        said = sorted(filter(self._is_answer, self._transcript.entries.values()), key=lambda each: each.item.position)
        return "\n\n".join(entry.text for entry in said)

    async def watch(self) -> AsyncIterator[Text | Approval | Item]:
        """From the turn's start to its end, across hub restarts: text as it comes, each approval that waits for an
        answer, and each other item once it has ended."""
        transcript = self._transcript = Transcript(self.session)
        told: dict[tuple[str, int], int] = {}
        async with aclosing(follow(self._client, transcript, self._sent.cursor)) as stream:
            async for news in stream:
                for entry in (each for each in news.changed if each.item.turn_id == self.turn.id):
                    item, key = entry.item, (entry.item.id, entry.item.text_epoch)
                    if self._is_answer(entry):
                        if new := entry.data[told.get(key, 0) :]:
                            told[key] = len(entry.data)
                            yield Text(item.id, new.decode())
                    elif key not in told and entry.is_open == item.HasField("approval"):
                        told[key] = 0
                        yield item.approval if entry.is_open else entry.whole_item()
                if self.turn.state not in UNFINISHED_TURN_STATES:
                    return

    async def wait(self) -> Turn:
        """The turn, once it has ended. Its approvals wait for a person meanwhile."""
        async for _ in self.watch():
            pass
        return self.turn

    async def cancel(self) -> None:
        request = CancelTurnRequest(session_id=self.session.id, turn_id=self.turn.id)
        await self._client.call(self._client.turns.CancelTurn, request)

    def _is_answer(self, entry: Entry) -> bool:
        item = entry.item
        return item.turn_id == self.turn.id and item.message.speaker == item_pb2.SPEAKER_AGENT and not item.parent_id
