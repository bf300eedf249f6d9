"""Moves a chat's own uncommitted changes from the checkout to its new worktree.

A file leaves the checkout only once the worktree has it. Every step is harmless to repeat, so a crash loses nothing.
"""

from dataclasses import dataclass

from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.edits import Edit, own_edits, spans_of
from truss_agent.features.checkpoints.merging import Plan, plan_without
from truss_agent.features.checkpoints.snapshot import Entry
from truss_agent.features.checkpoints.transplanting import Entries, Files, recorder_of
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING

_STAYED = "Some changes stayed in the checkout"
_ENTANGLED = "its change builds on one that is not this chat's, or not committed"
_UNKNOWN = {"all of them": "checkpoints are off, so Truss cannot tell which are this chat's"}


@dataclass(frozen=True)
class MovedChats:
    checkouts: Checkouts
    checkpoints: Checkpoints
    sink: Sink

    async def bring_changes(self, session_id: str, checkout: Git, workspace: Git) -> None:
        """What cannot be moved stays where it is, and the chat and its agent are told."""
        if await checkout.text("config", "--type=bool", "--default=true", "truss.checkpoints") == "true":
            stayed = await self._move(session_id, checkout, workspace)
        else:
            stayed = _UNKNOWN
        if stayed:
            advice = f"Copy what belongs to this chat from {checkout.folder} yourself."
            events = SessionEvents(session_id, self.sink)
            events.notice(NOTICE_LEVEL_WARNING, _STAYED, f"{list_reasons(stayed)}\n\n{advice}")
            self.checkpoints.tell_agent(session_id, f"{_STAYED}, and may be missing here:\n{list_reasons(stayed)}")

    async def _move(self, session_id: str, checkout: Git, workspace: Git) -> dict[str, str]:
        """Returns the paths that stayed, with the reasons."""
        recorder = recorder_of(self.checkpoints, checkout.folder)
        store = await recorder.store()
        async with self.checkouts.locked(checkout), store.using():
            async with recorder.lock:
                await recorder.catch_up(session_id)
            records = [record for record in store.records(session_id) if record.root in ("", str(checkout.folder))]
            if not (edits := await own_edits(store.objects.git(), spans_of(records, store.load))):
                return {}
            touched = [checkout.folder / path for path in edits]
            async with (
                self.checkouts.working(checkout.folder, "a chat is moving to a worktree", touched),
                Files.open(self.checkpoints, checkout.folder, edits) as source,
            ):
                leaving = await _plan_leaving(source, checkout, edits, records[0].time_ns)
                failed = await self._copy(source, leaving.entries, workspace)
                safe = {path: entry for path, entry in leaving.entries.items() if path not in failed}
                return leaving.unsure | leaving.clashes | failed | await source.take_out(safe)

    async def _copy(self, source: Files, without: Entries, workspace: Git) -> dict[str, str]:
        """Makes the changes from `without` to the present files in the worktree. Returns the paths that failed."""
        have = await source.present.entries(source.objects)
        changed = {path: have.get(path) for path in without}
        async with Files.open(self.checkpoints, workspace.folder, without) as destination:
            await source.lend_to(destination, [*without.values(), *changed.values()])
            old = await destination.in_own_modes(without)
            plan = await destination.plan_adding(old, changed, destination.present)
            return dict.fromkeys(plan.clashes, _ENTANGLED) | await destination.write(plan.entries)


async def _plan_leaving(files: Files, checkout: Git, edits: dict[str, list[Edit]], since_ns: int) -> Plan:
    """What the checkout would be without the edits that are surely the chat's, and not committed."""
    paths = await files.uncommitted(edits)
    head = await files.as_checked_out(checkout, "HEAD", paths)
    since = f"--since=@{since_ns // 10**9 + 1}"
    committed = set(
        await checkout.records("log", since, "--format=", "-z", "--name-only", "--no-renames", "HEAD", "--")
    )
    own = {path: _after_commit(edits[path], head[path], path in committed) for path in paths}
    return await plan_without(files.objects, files.present, {path: own[path] for path in paths if own[path]}, ())


def _after_commit(history: list[Edit], head: Entry | None, committed_meanwhile: bool) -> list[Edit]:
    """The part of a file's history that HEAD does not have."""
    for index, edit in reversed(list(enumerate(history))):
        if edit.new == head:
            return history[index + 1 :]
        if edit.old == head:
            return history[index:]
    if committed_meanwhile:  # in the midst of a turn
        return [Edit(head, history[-1].new, max(edit.doubt for edit in history))]
    return history
