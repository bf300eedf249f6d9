"""One worktree, from its changes to its merge. What its host has to do is waited for."""

from collections.abc import Awaitable, Iterable
from pathlib import PurePosixPath
from typing import Literal, Protocol, Unpack

from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2
from truss_api.v1 import pull_service_pb2 as pulls
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.work_pb2 import Work
from truss_clients.client import Client
from truss_clients.host_words import absence
from truss_clients.literal import literal, literal_line
from truss_clients.merging import MergeChoices, refuse_failed_job, request_fields, waits_on_forge
from truss_clients.queries import get_work, hosts_by_id
from truss_clients.reading import Reader
from truss_clients.stacks import require_unstacked, set_below
from truss_clients.waiting import Followed, Listener
from truss_clients.work_lines import has_failed_its_checks, has_open_pull, next_command, standing

MERGING = (pb.WORK_STATE_MERGE_QUEUED, pb.WORK_STATE_MERGING, pb.WORK_STATE_LANDING)
# It has passed its checks as it is.
PROVED = (pb.WORK_STATE_READY, *MERGING, pb.WORK_STATE_MERGED)
# A host is at work on it.
UNDER_WAY = (pb.WORK_STATE_PREPARING, pb.WORK_STATE_SYNCING, pb.WORK_STATE_CHECKING, pb.WORK_STATE_PUSHING, *MERGING)
# It may have no folder.
_UNPREPARED = (pb.WORK_STATE_FAILED, pb.WORK_STATE_MERGED, pb.WORK_STATE_DROPPED)
_NOT_MERGED = "Not merged. "


class _Answer(Protocol):
    @property
    def work(self) -> Work: ...


class Worktree(Followed):
    def __init__(self, client: Client, work: Work, on_news: Listener | None = None) -> None:
        super().__init__(client, on_news)
        # As last read.
        self.work = work

    async def refresh(self) -> None:
        self.work = await get_work(self._client, self.work.id)

    async def describe(self) -> str:
        work, hosts = self.work, await hosts_by_id(self._client)
        away = [hosts[each] for each in (work.folder_host_id, work.host_id) if each in hosts and not hosts[each].online]
        doing = "Removing its folder." if work.tidying else standing(work)
        if away:
            return literal_line(f"{doing} Host {away[0].name} {absence(away[0])}; this waits for it.")
        return f"{doing} {next_command(work)}".strip()

    async def working_folder(self) -> str:
        """Where its agents work, on the host `work.folder_host_id`, once that is prepared."""
        await self.until(lambda: self.work.state != pb.WORK_STATE_PREPARING)
        work = self.work
        if work.state == pb.WORK_STATE_FAILED:
            raise self._failure()
        if not work.folder:
            raise TrussError(Reason.NOT_FOUND, f"It has no folder now. See `trussctl worktree show {work.id[:8]}`.")
        return str(PurePosixPath(work.folder, work.subfolder))

    async def diff(self) -> list[FilePatch]:
        """Against its target, uncommitted work included. Once it is merged, what was merged."""
        return (await self.reader().diff()).patches

    def reader(self) -> Reader:
        """For where to look in that diff, what is new in it, and which files have been read."""
        return Reader(self._client, self.work)

    async def check(self, include: Iterable[str] = (), *, for_merge: bool = False) -> Work:
        """Commits what is in its folder, with these paths that were left out, and raises unless its checks pass."""
        request = rpc.CheckWorkRequest(worktree_id=self.work.id, include=include, for_merge=for_merge)
        await self.refresh()
        if request.include or self.work.state != pb.WORK_STATE_CHECKING:  # or else it joins the checks that run
            await self._settle()
        await self._see_through(self._client.call(self._client.work.CheckWork, request))
        if self.work.state == pb.WORK_STATE_OPEN and self.work.agent_busy and not self.work.HasField("failure"):
            raise TrussError(Reason.MOVE_REFUSED, f"A prompt called its checks off. {self._how_to_wait()}".strip())
        if self.work.state not in PROVED:
            raise self._failure()
        return self.work

    async def sync(self, *, rebase: bool = False, leave_conflicts: bool = False) -> Work:
        """Brings the target's news in. A conflict raises, and changes nothing unless it is to be left in the folder."""
        await self._settle()
        if self.work.state in _UNPREPARED:  # the first only brings its folder back
            await self._sync(rpc.SyncWorkRequest(worktree_id=self.work.id))
            if self.work.state == pb.WORK_STATE_MERGED:
                return self.work
        await self._sync(rpc.SyncWorkRequest(worktree_id=self.work.id, rebase=rebase, leave_conflicts=leave_conflicts))
        return self.work

    async def stack_on(self, below_id: str) -> Work:
        """Makes its own commits again on that worktree, which it follows from then on. A conflict raises."""
        return await self._restack(below_id)

    async def unstack(self, *, keep_below: bool = False) -> Work:
        """The same, on its target. With `keep_below`, the work of a dropped one below stays as its own."""
        return await self._restack("", keep_below=keep_below)

    async def make_ready(self, *, for_merge: bool = False) -> Work:
        """Checks it, unless it has passed as it is. `for_merge` spares it the second opinion that would follow."""
        await self.refresh()
        if self.work.state != pb.WORK_STATE_CHECKING:
            await self._settle()
        is_unproved = self.work.state in (pb.WORK_STATE_OPEN, pb.WORK_STATE_CHECKING)
        return await self.check(for_merge=for_merge) if is_unproved else self.work

    async def push(self, commit: str = "", *, despite_checks: bool = False) -> Work:
        """Commits and checks if need be, and pushes. With `commit` it never pushes another."""
        await self.refresh()
        may_fail = self.work.pull.draft if has_open_pull(self.work) else despite_checks
        await self._push(pulls.PushWorkRequest(commit=commit, despite_checks=despite_checks), may_fail=may_fail)
        return self.work

    async def open_pull(
        self,
        commit: str = "",
        *,
        title: str = "",
        body: str | None = None,
        draft: bool | None = None,
        cost: bool = False,
        transcript: bool = False,
    ) -> pull_pb2.PullRequest:
        """As `push`, and then opens its pull request, or changes what is given of the one that is open."""
        await self.refresh()
        is_open = has_open_pull(self.work)
        wish = pulls.PullWish(title=title, body=body, draft=draft)
        wish.extras.CopyFrom(pulls.PullExtras(cost=cost, transcript=transcript))
        if (cost or transcript) and (is_open or body is not None):
            wish.body = await self._body_with_extras(wish)
        may_fail = (is_open and self.work.pull.draft) if draft is None else draft
        await self._push(pulls.PushWorkRequest(commit=commit, pull=wish), may_fail=may_fail)
        if self.work.pull.state not in (pull_pb2.PULL_STATE_OPEN, pull_pb2.PULL_STATE_MERGED):
            raise self._failure("It was pushed, but has no pull request. ")
        return self.work.pull

    async def refresh_pull(self) -> Work:
        """Has its host read its pull request now, or look for one that was opened by hand."""
        request = pulls.RefreshPullRequest(worktree_id=self.work.id)
        self.work = (await self._client.call(self._client.pulls.RefreshPull, request)).work
        return self.work

    async def merge(self, commit: str = "", *, detach: bool = False, **choices: Unpack[MergeChoices]) -> Work:
        """Commits and checks if need be, and raises unless it then lands. With `commit` it never lands another.

        An open pull request is given the commit and merged. With `detach`, a merge that waits on the forge is left to.
        """
        request = rpc.MergeWorkRequest(worktree_id=self.work.id, **request_fields(choices))

        async def land() -> None:
            work = await self.make_ready(for_merge=True)
            if not (self._has_landed_since(first) and work.last_landed.reviewed_commit.startswith(commit.lower())):
                if work.state == pb.WORK_STATE_READY:
                    require_unstacked(work)
                request.commit = commit or work.verification.commit
                if work.next_step == pb.NEXT_STEP_PUSH and has_open_pull(work):
                    await self.push(request.commit)
                await self._merge(request)

        await self.refresh()
        if request.when_green and not has_open_pull(self.work):
            await self.refresh_pull()
        first = self.work
        await land()
        found_a_pull = self.work.merge.failure and not self.work.merge.pull_url and has_open_pull(self.work)
        if found_a_pull or (first.state == pb.WORK_STATE_READY and not commit and self._was_outdated()):
            await land()
        if waits_on_forge(self.work.merge):
            if detach:
                return self.work
            await self._wait_on_forge()
        if self.work.state != pb.WORK_STATE_MERGED and not self._has_landed_since(first):
            raise self._failure(_NOT_MERGED)
        return self.work

    async def wait(self, state: Literal["ready", "merged"], timeout: float | None = None) -> Work:
        """Raises once it is dropped, or the checks or the merge that would have got it there fail."""
        await self.refresh()
        wanted = PROVED if state == "ready" else (pb.WORK_STATE_MERGED,)
        first = self.work

        def has_failed() -> bool:
            work = self.work
            if work.state in (pb.WORK_STATE_DROPPED, pb.WORK_STATE_FAILED):
                return True
            was_closed = work.pull.state == pull_pb2.PULL_STATE_CLOSED and has_open_pull(first)
            lapsed = waits_on_forge(first.merge) and bool(work.merge.failure)
            if state == "merged" and (was_closed or lapsed):
                return True
            needs_a_person = work.HasField("failure") and work.next_step != pb.NEXT_STEP_UNSPECIFIED
            still_stands = state == "ready" and work.next_step != pb.NEXT_STEP_CHECK
            return needs_a_person and (still_stands or work.state_time != first.state_time)

        def is_there() -> bool:
            return self.work.state in wanted or self._has_landed_since(first)

        await self.until(lambda: is_there() or has_failed(), timeout)
        if not is_there():
            raise self._failure()
        return self.work

    async def send_back(
        self, note: str = "", *, failure: bool = False, merge_target: bool = False, chat: str = ""
    ) -> str:
        """Prompts its agent, with its unsent comments too. Returns that chat's id, or nothing if a card was queued."""
        request = rpc.SendWorkBackRequest(worktree_id=self.work.id, session_id=chat, note=note)
        request.failure = failure
        request.merge_target = merge_target
        sent = await self._client.call(self._client.work.SendWorkBack, request)
        self.work = sent.work
        return sent.session_id

    async def drop(self, *, trash: bool = False) -> Work:
        """Archives its chats. Its `folder` is still set afterwards if that holds work, unless `trash` takes it."""
        request = rpc.DropWorkRequest(worktree_id=self.work.id, trash=trash)
        self.work = (await self._client.call(self._client.work.DropWork, request)).work
        await self.until(lambda: not self.work.tidying)
        return self.work

    async def _restack(self, below_id: str, *, keep_below: bool = False) -> Work:
        await self._settle()
        before = self.work.state_time
        self.work = await set_below(self._client, self.work.id, below_id, keep_below=keep_below)
        await self.until(lambda: self.work.state not in UNDER_WAY)
        if self.work.HasField("failure") and self.work.state_time != before:
            raise self._failure()
        return self.work

    async def _sync(self, request: rpc.SyncWorkRequest) -> None:
        await self._see_through(self._client.call(self._client.work.SyncWork, request))
        if self.work.HasField("failure"):
            raise self._failure()

    async def _push(self, request: pulls.PushWorkRequest, *, may_fail: bool) -> None:
        """`may_fail` lets a commit go whose checks have failed."""
        named = request.commit
        request.worktree_id = self.work.id
        for _ in range(1 if named else 2):  # the first may find an edit that its host had not yet reported
            await self._check_for_push(may_fail=may_fail)
            checked, pushes = self.work.verification.commit, self.work.push_count
            request.commit = named or checked
            await self._see_through(self._client.call(self._client.pulls.PushWork, request))
            if self.work.failure.of_push:
                raise self._failure("" if self.work.push.commit == checked else "Not pushed. ")
            if self.work.push_count > pushes:
                return
            if self.work.agent_busy:
                why = "The push did not go through, and its agent has begun a new turn since."
                raise TrussError(Reason.MOVE_REFUSED, f"{why} {self._how_to_wait()}")
        raise self._failure()

    async def _check_for_push(self, *, may_fail: bool) -> None:
        try:
            await self.make_ready()
        except TrussError:
            checked = self.work.verification
            if not (may_fail and has_failed_its_checks(self.work) and checked.commit and checked.file_count):
                raise
            self._tell(standing(self.work))

    async def _body_with_extras(self, wish: pulls.PullWish) -> str:
        request = pulls.GetPullDraftRequest(worktree_id=self.work.id, extras=wish.extras)
        draft = await self._client.call(self._client.pulls.GetPullDraft, request)
        body = wish.body if wish.HasField("body") else draft.body
        return body if draft.extras_text in body else f"{body}\n\n{draft.extras_text}".strip()

    async def _wait_on_forge(self) -> None:
        def is_over() -> bool:
            refuse_failed_job(self.work.merge, self.work.pull, self.work.id)
            return not waits_on_forge(self.work.merge) and self.work.state not in MERGING

        await self.until(is_over)

    async def _merge(self, request: rpc.MergeWorkRequest) -> None:
        """If someone else has just asked for the same commit, it waits for that merge."""
        was_merged = self.work.state == pb.WORK_STATE_MERGED
        try:
            await self._see_through(self._client.call(self._client.work.MergeWork, request))
        except TrussError as error:
            await self.refresh()
            asked_for = self.work.state in (*MERGING, pb.WORK_STATE_MERGED)
            same_commit = self.work.merge.reviewed_commit.startswith(request.commit.lower())
            if was_merged or error.reason != Reason.MOVE_REFUSED or not (asked_for and same_commit):
                raise
            await self._settle()

    async def _settle(self) -> None:
        await self.refresh()
        await self.until(lambda: self.work.state not in UNDER_WAY)

    async def _see_through(self, asking: Awaitable[_Answer]) -> None:
        try:
            self.work = (await asking).work
        except TrussError as error:
            if error.reason == Reason.MOVE_REFUSED and self.work.agent_busy:
                raise TrussError(error.reason, f"{error.message} {self._how_to_wait()}") from None
            raise
        await self.until(lambda: self.work.state not in UNDER_WAY)

    def _how_to_wait(self) -> str:
        work = self.work
        if work.task_id:
            return f"`trussctl task wait {work.id[:8]}` waits for it."
        return f"`trussctl session wait {work.session_ids[-1][:8]}` waits for it." if work.session_ids else ""

    def _has_landed_since(self, earlier: Work) -> bool:
        """Its state cannot tell, since a prompt takes a merged worktree on at once."""
        return self.work.last_landed != earlier.last_landed

    def _was_outdated(self) -> bool:
        """Its merge found an edit that its host had not yet reported."""
        work = self.work
        if work.state == pb.WORK_STATE_READY:  # a card is checked again unasked
            return work.verification.commit != work.merge.reviewed_commit
        return work.state == pb.WORK_STATE_OPEN and bool(work.merge.failure) and not work.HasField("failure")

    def _failure(self, lead: str = "") -> TrussError:
        """Its first line is the error, and any output that follows is news."""
        work = self.work
        of_merge = lead == _NOT_MERGED
        why = work.failure.text or (of_merge and work.merge.failure) or standing(work)
        sentence, _, output = why.partition("\n")
        if output.strip():
            self._tell(literal(output.strip("\n")))
        names_a_command = "`trussctl " in sentence + output
        if names_a_command:
            advice = ""
        elif work.HasField("failure") and work.next_step == pb.NEXT_STEP_MERGE:
            advice = f"Then run `trussctl worktree merge {work.id[:8]}` again." if of_merge else ""
        else:
            advice = next_command(work)
        return TrussError(Reason.MOVE_REFUSED, f"{lead}{literal_line(sentence)}\n{advice}".strip())
