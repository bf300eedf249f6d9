"""One card on several harnesses or models. Each attempt is a card of its own, and passes the same gate."""

from collections.abc import Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Dispatch, Task
from truss_server.board import cards
from truss_server.board.saving import working_on
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work.rows import WORKTREES
from truss_server.work.stacks.choosing import start_beside
from truss_server.work.worktree_pb2 import Worktree

MOST_ATTEMPTS = 8
_SCORES = """(
    SELECT min(seq) AS seq, project_id, harness, model, count(*) AS attempts, count(DISTINCT race_id) AS races,
        count(nullif(won, 0)) AS wins, count(DISTINCT iif(passed, race_id, NULL)) AS passes,
        avg(usd) AS usd, avg(seconds) AS seconds
    FROM race_results GROUP BY project_id, harness, model
)"""


def check_attempts(attempts: Sequence[Dispatch]) -> None:
    if not 2 <= len(attempts) <= MOST_ATTEMPTS:
        raise TrussError(Reason.INVALID, f"A race has from 2 to {MOST_ATTEMPTS} attempts.")
    if any(each.draft_pull for each in attempts):
        advice = "Open one for the attempt that you choose, with `trussctl worktree pr`."
        raise TrussError(Reason.INVALID, f"A race's attempts cannot end in pull requests. {advice}")


async def start(tx: Transaction, task: Task, dispatches: Sequence[Dispatch], actor: str) -> None:
    home = Task(project_id=task.project_id, host_id=task.host_id, root=task.root, target=task.target, race_id=task.id)
    home.MergeFrom(Task(subfolder=task.subfolder, project_checks=task.project_checks, feedback=task.feedback))
    home.title_from = task.title_from
    draft = rpc.TaskDraft(title=task.title, brief=task.brief, labels=task.labels, risk=task.risk, checks=task.checks)
    worktree = await WORKTREES.find(tx, task.id)
    if worktree.HasField("pull"):
        raise TrussError(
            Reason.MOVE_REFUSED, f"It goes on with {worktree.pull.label}, which has one branch. Run it once."
        )
    shared = Worktree(issues=worktree.issues)
    start_beside(shared, worktree)
    attempts = [await cards.create(tx, home, draft, actor, planned=True, start=shared) for _ in dispatches]
    async with working_on(tx, task.id, actor) as machine:
        machine.race([each.id for each in attempts])
    for attempt, dispatch in zip(attempts, dispatches, strict=True):
        dispatch.workspace = pb.WORKSPACE_WORKTREE
        async with working_on(tx, attempt.id, actor) as machine:
            machine.dispatch(dispatch)


async def scores(db: Reader, request: rpc.ListScoresRequest, project_id: str) -> rpc.ListScoresResponse:
    rows, token = await Listing(_SCORES, "? IN ('', project_id)", (project_id,), weight="100").page(db, request)
    found = [
        rpc.Score(
            **{name: row[name] for name in ("project_id", "harness", "model", "attempts", "races", "wins", "passes")},
            mean_cost_usd=row["usd"],
            mean_seconds=row["seconds"],
        )
        for row in rows
    ]
    return rpc.ListScoresResponse(scores=found, next_page_token=token)
