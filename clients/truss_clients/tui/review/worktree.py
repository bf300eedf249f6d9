"""One worktree: how it stands, its checks and its diff, and the way to its merge."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from truss_api.comments import is_to_be_sent
from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment, ListCommentsRequest
from truss_api.v1.pull_pb2 import CI_STATE_FAILED
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import Work
from truss_api.wording import plural
from truss_clients.blame_lines import history_line
from truss_clients.card_lines import caveat_lines, size_line
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.queries import get_work
from truss_clients.stacks import require_unstacked, stack_line, synced_words
from truss_clients.tui.dialogs import Confirm, Form, Pick, ask_text
from truss_clients.tui.drawing import lines
from truss_clients.tui.review import opinions, pull_deeds, stack_deeds
from truss_clients.tui.review.diff_pager import DiffPager
from truss_clients.tui.review.merging import ask_to_merge, methods_for
from truss_clients.tui.review.parts import (
    evidence_lines,
    own_evidence,
    pick_left_out,
)
from truss_clients.tui.review.pull_lines import comment_lines, keep_green_lines, pull_lines
from truss_clients.tui.view import View
from truss_clients.tui.work_status import NEXT_STEPS, work_tone
from truss_clients.work_lines import changes_line, distance_line, has_failed_its_checks, has_open_pull, standing
from truss_clients.worktrees import PROVED, Worktree

Deed = Callable[[Work], Awaitable[object]]


class WorkReview(View):
    TOPICS = (watch_pb2.TOPIC_WORK, watch_pb2.TOPIC_COMMENTS, watch_pb2.TOPIC_HOSTS)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "next_step", show=False),
        Binding("r", "do('check')", "Check"),
        Binding("s", "do('sync')", "Sync"),
        Binding("b", "do('send_back')", "Send back"),
        Binding("m", "do('merge')", "Merge"),
        Binding("p", "do('ship')", "Push…"),
        Binding("t", "do('thread')", "Threads", show=False),
        Binding("a", "do('opinion')", "Second opinion", show=False),
        Binding("f", "do('findings')", "Findings", show=False),
        Binding("c", "do('chat')", "Chat", show=False),
        Binding("o", "do('other')", "Other…"),
    ]

    def __init__(self, work_id: str) -> None:
        """`work_id` may be a chat's, which is then the one that it is sent back to."""
        super().__init__()
        self.pager = DiffPager(self)
        self._heading = Static(classes="summary")
        self._work_id = work_id
        # The one on screen, so that only a commit that was shown is ever merged.
        self._work: Work | None = None
        self._comments: Sequence[Comment] = ()
        self._drawing = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.pager

    async def load(self) -> None:
        client = self.client
        async with self._drawing:
            work = await get_work(client, self._work_id)
            listing = ListCommentsRequest(worktree_id=work.id)
            comments = await client.rows(client.comments.ListComments, listing, lambda page: page.comments)
            if self.pager.has_diff and (work, comments) == (self._work, self._comments):
                return
            review = await client.call(client.work.GetWorkReview, rpc.GetWorkReviewRequest(worktree_id=work.id))
            work = review.work
            await self.pager.review(work, list(_facts(review, comments)), checked=work.state in PROVED)
            self._heading.update(lines(_heading(work)))
            self._work = work
            self._comments = comments

    def action_next_step(self) -> None:
        deeds: dict[int, Deed] = {
            pb.NEXT_STEP_CHECK: self._check,
            pb.NEXT_STEP_FIX: lambda _: self._prompt(failure=True),
            pb.NEXT_STEP_RESOLVE: lambda _: self._prompt(merge_target=True),
            pb.NEXT_STEP_MERGE: self._merge,
            pb.NEXT_STEP_SYNC: self._sync,
            pb.NEXT_STEP_OPEN_PULL: self._open_pull,
            pb.NEXT_STEP_PUSH: self._push,
            pb.NEXT_STEP_FIX_JOBS: self._send_jobs,
            pb.NEXT_STEP_ANSWER_REVIEW: self._send_back,
            pb.NEXT_STEP_LEAVE_DRAFT: self._leave_draft,
            pb.NEXT_STEP_MERGE_WHEN_GREEN: self._merge,
        }
        if self._work and self._work.next_step in deeds:
            self._start(deeds[self._work.next_step])

    def action_do(self, name: str) -> None:
        self._start(getattr(self, f"_{name}"))

    def _start(self, deed: Deed) -> None:
        if work := self._work:
            self.attempt(lambda: deed(work), only="deed")

    async def _other(self, work: Work) -> None:
        others: dict[str, Deed] = {
            "Open its chat": self._chat,
            "Merge, choosing the method and the message": self._merge_by_choice,
            **self._on_its_forge(work),
            "Sync by rebasing": lambda work: self._sync(work, rebase=True),
            "Include a file that was left out": self._include,
            "Take its changes out of the checkout" if work.tried else "Try its changes in the checkout": self._try,
            "Stop its checks or its merge": self._stop,
            "Change its branch or its target": self._edit,
            "Add a card on top of it": lambda work: stack_deeds.add_card_on(self, work),
            "Stack it on another, or take it off": lambda work: stack_deeds.choose_below(self, work),
            "Drop it": self._drop,
            "Ask for a second opinion, or stop it": self._opinion,
        }
        if deed := await self.ask(Pick(work.title, others.items())):
            await deed(work)

    def _on_its_forge(self, work: Work) -> dict[str, Deed]:
        is_open, label = has_open_pull(work), work.pull.label
        deeds: list[tuple[str, Deed, object]] = [
            ("Push its branch", self._push, True),
            (f"Edit {label}" if is_open else "Open a pull request", self._open_pull, work.forge_name or is_open),
            (f"Mark {label} ready for review", self._leave_draft, is_open and work.pull.draft),
            ("Send its failed jobs to its agent", self._send_jobs, is_open and work.pull.ci == CI_STATE_FAILED),
            ("Answer or resolve a thread", self._thread, is_open),
            ("Keep it green", lambda work: pull_deeds.keep_green(self, work), work.forge_name or is_open),
            (
                f"Read {label} now" if is_open else "Look for a pull request that was opened by hand",
                lambda work: pull_deeds.refresh(self, work),
                work.forge_name or is_open,
            ),
        ]
        return {name: deed for name, deed, applies in deeds if applies}

    async def _ship(self, work: Work) -> None:
        """Gives an open pull request the commit that it lacks, or else shows its form."""
        work = await self._shown_checked(work)
        lacks_it = has_open_pull(work) and work.pull.head_commit != work.verification.commit
        await (pull_deeds.push if lacks_it else pull_deeds.open_pull)(self, work)

    async def _push(self, work: Work) -> None:
        await pull_deeds.push(self, await self._shown_checked(work))

    async def _open_pull(self, work: Work) -> None:
        await pull_deeds.open_pull(self, await self._shown_checked(work))

    async def _leave_draft(self, work: Work) -> None:
        await pull_deeds.leave_draft(self, await self._shown_ready(work))

    async def _send_jobs(self, _: Work) -> None:
        await self._prompt(failed_jobs=True)

    async def _thread(self, _: Work) -> None:
        await pull_deeds.answer_thread(self, self._work_id, self._comments)

    async def _opinion(self, work: Work) -> None:
        await opinions.ask_or_stop(self, work)

    async def _findings(self, work: Work) -> None:
        await opinions.decide(self, work, self._comments)

    async def _check(self, work: Work, include: Sequence[str] = ()) -> None:
        await self.client.call(self.client.work.CheckWork, rpc.CheckWorkRequest(worktree_id=work.id, include=include))

    async def _include(self, work: Work) -> None:
        if path := await self.ask(pick_left_out(work.verification)):
            await self._check(work, [path])

    async def _sync(self, work: Work, *, rebase: bool = False) -> None:
        self.say(synced_words(await Worktree(self.client, work).sync(rebase=rebase)))

    async def _send_back(self, work: Work) -> None:
        async def send(texts: list[str]) -> bool:
            step = work.next_step
            await self._prompt(
                note=texts[0], failure=step == pb.NEXT_STEP_FIX, failed_jobs=step == pb.NEXT_STEP_FIX_JOBS
            )
            return True

        unsent = sum(map(is_to_be_sent, self._comments)) + work.pull.unsent_threads
        along = f", with {plural(unsent, 'comment')}" if unsent else ""
        await self.ask(Form(f"Send it back to its agent{along}", {"What is to change": ""}, send))

    async def _prompt(self, **fields: Any) -> None:
        request = rpc.SendWorkBackRequest(worktree_id=self._work_id, **fields)
        await self.client.call(self.client.work.SendWorkBack, request)
        self.say("Sent to its agent. `c` opens the chat.")

    async def _merge(self, work: Work) -> None:
        require_unstacked(work)
        await self._land(await self._shown_ready(work, for_merge=True))

    async def _merge_by_choice(self, work: Work) -> None:
        require_unstacked(work)
        work = await self._shown_ready(work, for_merge=True)
        methods = [(word(MergeMethod, each).capitalize(), each) for each in methods_for(work)]
        if not (method := await self.ask(Pick("How it lands", methods))):
            return
        if method == MergeMethod.MERGE_METHOD_REBASE:
            await self._land(work, method)
            return
        subject, line_end, body = work.verification.message.partition("\n")
        if subject := await self.ask(ask_text("The commit's message", "Its first line", subject)) or "":
            await self._land(work, method, subject + line_end + body)

    async def _shown_ready(self, work: Work, *, for_merge: bool = False) -> Work:
        """Checks it if need be, and returns it as it is then on screen."""
        if work.state != pb.WORK_STATE_READY:
            await Worktree(self.client, work).make_ready(for_merge=for_merge)
            await self.load()
            work = self._work or work
        if work.state != pb.WORK_STATE_READY:
            raise TrussError(Reason.MOVE_REFUSED, standing(work))
        return self._require_diff(work)

    async def _shown_checked(self, work: Work) -> Work:
        """As `_shown_ready`, for a push, which may take a commit whose checks have failed."""
        checked = work.verification
        if has_failed_its_checks(work) and checked.commit and checked.failure:
            return self._require_diff(work)
        return await self._shown_ready(work)

    def _require_diff(self, work: Work) -> Work:
        if not self.pager.has_diff:
            raise TrussError(Reason.MOVE_REFUSED, "Its diff could not be shown, so it cannot be merged or pushed yet.")
        return work

    async def _land(self, work: Work, method: MergeMethod.ValueType | None = None, message: str = "") -> None:
        if fields := await ask_to_merge(self, work, method):
            request = rpc.MergeWorkRequest(worktree_id=work.id, message=message, **fields)
            await self.client.call(self.client.work.MergeWork, request)

    async def _chat(self, work: Work) -> None:
        if not work.session_ids:
            raise TrussError(Reason.NOT_FOUND, "It has no chat.")
        chat_id = self._work_id if self._work_id in work.session_ids else work.session_ids[-1]
        self.truss.attempt(lambda: self.truss.open_chat(chat_id))

    async def _try(self, work: Work) -> None:
        request = rpc.TryWorkRequest(worktree_id=work.id, take_out=work.tried)
        tried = await self.client.call(self.client.work.TryWork, request)
        self.say(f"{'Put back' if work.tried else 'Changed'} {plural(len(tried.paths), 'file')} in {work.root}.")

    async def _stop(self, work: Work) -> None:
        await self.client.call(self.client.work.StopWork, rpc.StopWorkRequest(worktree_id=work.id))

    async def _edit(self, work: Work) -> None:
        async def update(texts: list[str]) -> rpc.UpdateWorkResponse:
            branch, target = texts
            request = rpc.UpdateWorkRequest(worktree_id=work.id)
            request.branch = "" if branch == work.branch else branch
            request.target = "" if target == work.target else target
            return await self.client.call(self.client.work.UpdateWork, request)

        await self.ask(Form(work.title, {"Branch": work.branch, "Target": work.target}, update))

    async def _drop(self, work: Work) -> None:
        detail = "Its chats are archived. Its commits stay, and so does a folder that holds uncommitted work."
        if await self.ask(Confirm(f"Drop {work.branch}?", detail)):
            await self.client.call(self.client.work.DropWork, rpc.DropWorkRequest(worktree_id=work.id))


def _heading(work: Work) -> Iterator[Line]:
    """It wraps, and stays in view."""
    checked = work.verification
    if work.state in PROVED and checked.commit:
        size = f"{checked.commit[:8]}: {size_line(checked)}"
    else:
        size = changes_line(work.status)
    distance = "" if work.state == pb.WORK_STATE_MERGED else distance_line(work)
    yield literal_line(work.title), "strong"
    yield literal_line(" · ".join(filter(None, (f"{work.branch} → {work.target}", size, distance)))), "dim"
    if work.HasField("stack"):
        yield f"It stands on {stack_line(work.stack)}.", "dim"
    yield f"{literal_line(work.pull.label)} {standing(work)}".strip(), work_tone(work)
    if step := NEXT_STEPS.get(work.next_step):
        yield f"Enter: {step}", "strong"
    elif work.merge.when_green:
        yield "`o`, then Stop, calls that off.", "dim"


def _facts(review: rpc.GetWorkReviewResponse, comments: Sequence[Comment]) -> Iterator[Line]:
    work, evidence = review.work, own_evidence(review.evidence)
    if conflicts := work.failure.paths or work.status.conflicts:
        other = work.failure.conflicts_with or work.target
        yield literal_line(f"It conflicts with {other} in {', '.join(conflicts)}."), "bad"
    if work.failure.of_push or all(each.passed for each in evidence):  # or else its output is its evidence's
        yield from ((line, "dim") for line in literal(work.failure.text).splitlines()[1:])
    yield from ((literal_line(warning), "warning") for warning in work.status.warnings)
    if work.tried:
        yield "Its changes are being tried in the checkout.", "warning"
    if work.state in PROVED:
        yield from ((line, "warning") for line in caveat_lines(work.verification))
    yield from ((history_line(check), "warning") for check in review.flaky_checks)
    for overlap in review.overlaps:
        yield literal_line(f"“{overlap.work.title}” also changes {', '.join(overlap.paths)}."), "warning"
    yield from pull_lines(work.pull)
    yield from keep_green_lines(work.keep_green) if has_open_pull(work) else ()
    yield from opinions.opinion_lines(work, comments)
    yield from comment_lines(each for each in comments if not each.HasField("finding"))
    if work.pull.open_threads:
        yield "`t` answers or resolves a thread.", "dim"
    if evidence and work.next_step == pb.NEXT_STEP_CHECK:
        yield "From before its latest changes:", "dim"
    yield from evidence_lines(evidence)
