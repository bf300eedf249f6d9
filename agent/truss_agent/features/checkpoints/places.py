"""Finds a session's checkpoints, and the checkout that they can be restored in."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.planning import Restore, plan_restore
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.records import Record
from truss_agent.features.checkpoints.store import Store
from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import RestoreScope


@dataclass(frozen=True)
class Place:
    """Where a session's checkpoints are."""

    session_id: str
    folder: str
    store: Store
    # None once its checkout is gone.
    recorder: Recorder | None

    def records(self, first_id: str | None = None) -> list[Record]:
        """All of them, or one and those after it."""
        records = self.store.records(self.session_id)
        return records if first_id is None else records[records.index(_find(records, first_id)) :]

    def require_recorder(self) -> Recorder:
        if self.recorder:
            return self.recorder
        cause = f"The checkout that {self.folder} was in is gone or damaged (a card's goes once it is merged)"
        raise TrussError(Reason.FOLDER_NOT_FOUND, f"{cause}. Its changes can be shown, but not restored.")

    async def plan(self, checkpoint_id: str, scope: RestoreScope) -> Restore:
        recorder = self.require_recorder()
        async with recorder.lock:
            await recorder.catch_up(self.session_id)
            return await plan_restore(recorder, self.store, self.records(checkpoint_id), scope)


async def find_place(checkpoints: Checkpoints, session_id: str, folder: str) -> Place:
    stores = checkpoints.stores.of_session(session_id)
    recorder = checkpoints.recorder_for(folder)
    if not stores:
        if not recorder:
            raise TrussError(Reason.NOT_A_REPOSITORY, f"{folder} is not in a git checkout, so it has no checkpoints.")
        return Place(session_id, folder, await recorder.store(), recorder)
    last_root = "".join(record.root for record in stores[0].records(session_id)[-1:])
    with suppress(TrussError):
        if recorder and _is_its_checkout(recorder.root, folder, last_root) and await recorder.store() is stores[0]:
            return Place(session_id, folder, stores[0], recorder)
    return Place(session_id, folder, stores[0], None)


def _is_its_checkout(root: Path, folder: str, last_root: str) -> bool:
    """With its own checkout gone, the folder's path may still lie in some other, or in a damaged one."""
    if last_root in ("", str(root)):
        return True
    has_moved = not Path(folder).resolve().is_relative_to(last_root)
    return has_moved and Path(folder).is_dir()


def _find(records: list[Record], prefix: str) -> Record:
    found = [record for record in records if prefix and record.id.startswith(prefix)]
    if len(found) > 1:
        raise TrussError(Reason.AMBIGUOUS_ID, f"More than one checkpoint starts with {prefix}. Give more of its id.")
    if not found:
        raise TrussError(Reason.NOT_FOUND, f"This session has no checkpoint {prefix!r}. Old ones are pruned.")
    return found[0]
