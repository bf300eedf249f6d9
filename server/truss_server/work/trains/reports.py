"""What the reports of a job that one member holds for a train do to all its members."""

import contextlib
import copy

from truss_api.credentials import new_id
from truss_api.errors import TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import Evidence
from truss_api.v1.work_service_pb2 import SendWorkBackRequest
from truss_link.job_pb2 import JobOutcome
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import sending_back
from truss_server.work.machine import WorktreeMachine
from truss_server.work.review import add_evidence
from truss_server.work.rows import companions_of, fittest_chat
from truss_server.work.saving import changing, save
from truss_server.work.states import RIDING
from truss_server.work.trains import words
from truss_server.work.trains.rows import riding, train_of
from truss_server.work.worktree_pb2 import Worktree

_ACTOR = "its train"


def holds_the_job(worktree: Worktree) -> bool:
    """That of its train, and not one that only asks another host about its folder."""
    return worktree.state in RIDING and worktree.job.host_id == worktree.host_id


async def share_evidence(tx: Transaction, holder: Worktree, evidence: Evidence) -> None:
    """Each member keeps a copy, since evidence goes with its worktree."""
    for other in await companions_of(tx, holder):
        theirs = copy.deepcopy(evidence)
        theirs.id = new_id()
        theirs.task_id = other.id
        theirs.fence = other.card.fence
        await add_evidence(tx, theirs)
        async with changing(tx, other.id) as machine:
            machine.worktree.evidence_count += 1


async def job_ended(tx: Transaction, holder: WorktreeMachine, outcome: JobOutcome) -> None:
    """The caller saves the holder."""
    train = train_of(holder, await riding(tx))
    train.job_ended(holder, outcome)
    for member in train.members:
        if member is not holder:
            await save(tx, member)


async def send_back_if_at_fault(tx: Transaction, machine: WorktreeMachine) -> None:
    """For one that has just been saved. Where no agent can be told, it stays ready, and says what failed."""
    worktree = machine.worktree
    has_just_left = machine.before.state in RIDING and worktree.state == pb.WORK_STATE_READY
    if not (has_just_left and worktree.merge.train.at_fault and await _has_an_agent(tx, worktree)):
        return
    request = SendWorkBackRequest(worktree_id=worktree.id, merge_target=True)
    with contextlib.suppress(TrussError):  # a refusal must not fail the write that stores the report
        await sending_back.deliver(tx, worktree, request, [words.to_mend(worktree.merge.failure)], _ACTOR)


async def _has_an_agent(db: Reader, worktree: Worktree) -> bool:
    """Somebody else's pull request is not Truss's to change unasked, and an archived chat stays so."""
    if worktree.foreign:
        return False
    chat = await fittest_chat(db, worktree)
    return worktree.HasField("card") or bool(chat and not chat.archived)
