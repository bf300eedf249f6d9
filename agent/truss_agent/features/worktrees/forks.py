"""Gives a fork's new worktree the files that an earlier turn left. It is harmless to repeat."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.records import Record
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.transplanting import Entries, Files
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.files.names import is_among
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_api.errors import Reason, TrussError
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_link.host_work_pb2 import FindSnapshotRequest, FindSnapshotResponse
from truss_link.job_pb2 import Job

_NOT_AS_THEY_WERE = "Some files are not as that turn left them"
_GONE = {"all that was not committed": "its checkpoint has just been deleted"}


async def find_snapshot(
    checkpoints: Checkpoints, worktrees: Worktrees, carrier: Carrier, request: FindSnapshotRequest
) -> FindSnapshotResponse:
    for moment in request.moments:
        for store in checkpoints.stores.of_session(moment.session_id):
            record = next((each for each in store.records(moment.session_id) if each.id == moment.turn_id), None)
            if not record or not (record.ended or moment.before):
                continue
            if worktree_id := worktrees.holding(Path(record.root)):
                with contextlib.suppress(TrussError):  # then an earlier commit serves
                    await carrier.carry(worktree_id)
            snapshot = record.before if moment.before else record.snapshots[-1]
            return FindSnapshotResponse(snapshot=snapshot, commits=await _heads(record, before=moment.before))
    if Path(request.folder).is_dir() and not checkpoints.recorder_for(request.folder):
        raise TrussError(Reason.NOT_A_REPOSITORY, "It is not in a git repository, so no earlier files were kept.")
    raise TrussError(Reason.NOT_FOUND, "That turn has no checkpoint: it was pruned, or none was taken.")


async def _heads(record: Record, *, before: bool) -> list[str]:
    """Those that it recorded, and then the branch's last commit from before that time."""
    heads = [record.head_before] if before else [record.head_after, record.head_before]
    seconds = (record.time_ns if before else record.last_step_ns) // 10**9
    if record.root and is_checkout(Path(record.root)):
        with contextlib.suppress(TrussError):
            git = Git.at_top(record.root).unobserved()
            heads.append(await git.text("rev-list", "-1", "--first-parent", f"--before=@{seconds}", "HEAD", "--"))
    return list(dict.fromkeys(filter(None, heads)))


@dataclass(frozen=True)
class Forks:
    checkouts: Checkouts
    checkpoints: Checkpoints
    sink: Sink

    async def bring_files(self, prepare: Job.Prepare, workspace: Git, within: Collection[str] = ()) -> list[str]:
        """What cannot be brought, the chat and its agent are told of.

        Returns the submodules that are not checked out yet. Once they are, call it again `within` those.
        """
        stores = self.checkpoints.stores.all()
        if not (store := next((each for each in stores if each.has(prepare.snapshot)), None)):
            self._tell(prepare.forked_session_id, _GONE)
            return []
        async with store.using(), self.checkouts.working(workspace.folder, "a fork is getting its files"):
            snapshot = store.load(prepare.snapshot)
            wanted = await snapshot.entries(store.objects.git())
            async with Files.open(self.checkpoints, workspace.folder, wanted) as files:
                changes = await _changes(files, snapshot, wanted)
                absent = await _absent_submodules(workspace)
                later = [folder for folder in absent if any(is_among(path, [folder]) for path in changes)]
                changes = {
                    path: entry
                    for path, entry in changes.items()
                    if not is_among(path, absent) and is_among(path, within or ["."])
                }
                await _lend(store, files.store, changes)
                failed = await files.write(changes)
                _inherit_checkpoints(prepare, files.store, files.recorder.root)
        left_out = dict.fromkeys(later, "the submodule is not checked out") if within else snapshot.skipped
        self._tell(prepare.forked_session_id, left_out | failed)
        return later

    def _tell(self, session_id: str, reasons: dict[str, str]) -> None:
        if reasons:
            SessionEvents(session_id, self.sink).notice(NOTICE_LEVEL_WARNING, _NOT_AS_THEY_WERE, list_reasons(reasons))
            self.checkpoints.tell_agent(session_id, f"{_NOT_AS_THEY_WERE}:\n{list_reasons(reasons)}")


def _inherit_checkpoints(prepare: Job.Prepare, store: Store, root: Path) -> None:
    """Those of its turns, and of the restores between them, so that a rewind or a restore can take those back here."""
    for source_id in dict.fromkeys(each.session_id for each in prepare.inherited):
        new_ids = {each.turn_id: each.copy_id for each in prepare.inherited if each.session_id == source_id}
        records = [record for record in store.records(source_id) if record.ended]
        count = max((number for number, record in enumerate(records, 1) if record.id in new_ids), default=0)
        for record in records[:count]:
            if record.restored_id in new_ids and not record.report:  # a rewind's goes with the turns that it undid
                new_ids[record.id] = record.id
            if record.id in new_ids:
                copy = replace(record, session_id=prepare.forked_session_id, id=new_ids[record.id], root=str(root))
                copy.restored_id = new_ids.get(record.restored_id, "")
                if not store.holds(copy):
                    store.save(copy)


async def _changes(files: Files, snapshot: Snapshot, wanted: Entries) -> Entries:
    have = await files.present.entries(files.objects)
    gone = [path for path in have.keys() - wanted.keys() if snapshot.lacked(path)]
    gone = [path for path in gone if not snapshot.hid(path, files.present)]
    return dict.fromkeys(gone) | {path: entry for path, entry in wanted.items() if have.get(path) != entry}


async def _absent_submodules(workspace: Git) -> list[str]:
    if not (workspace.folder / ".gitmodules").exists():
        return []
    links = [record.partition("\t")[2] for record in await workspace.files("--stage") if record.startswith("160000 ")]
    return [path for path in links if not is_checkout(workspace.folder / path)]


async def _lend(source: Store, destination: Store, entries: Entries) -> None:
    """Their stores differ if the project was cloned anew."""
    blobs = "".join(f"{entry.blob}\n" for entry in entries.values() if entry)
    if blobs and source is not destination:
        pack = destination.folder / "objects/pack/pack"
        await source.objects.git().run("pack-objects", "--quiet", str(pack), stdin=blobs.encode())
