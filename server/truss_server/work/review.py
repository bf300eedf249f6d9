"""What a reviewer is shown of a worktree, whoever worked in it."""

from truss_api.v1.task_pb2 import Evidence
from truss_api.v1.task_worktree_pb2 import CompareBranchRequest, CompareBranchResponse
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.work import stacking
from truss_server.work.states import ENDED
from truss_server.work.worktree_pb2 import Worktree

MOST_OVERLAPS = 50
# With a commit after it, the `job_id` of the evidence that a forge's jobs gave.
FORGE_ROUND = "forge-"

_MOST_SHARED_PATHS = 100


async def add_evidence(tx: Transaction, evidence: Evidence) -> None:
    evidence.time.FromDatetime(tx.now)
    row = evidence.task_id, evidence.job_id, evidence.SerializeToString()
    await tx.execute("INSERT INTO evidence VALUES (NULL, ?, ?, ?)", *row)


async def evidence_of(db: Reader, worktree_id: str, job_id: str) -> list[Evidence]:
    sql = "SELECT data FROM evidence WHERE worktree_id = ? AND job_id = ? ORDER BY seq"
    return [Evidence.FromString(row[0]) for row in await db.rows(sql, worktree_id, job_id)]


async def latest_evidence(db: Reader, worktree: Worktree) -> list[Evidence]:
    """Of its last round of commands. Where those checked a merge, those that checked its branch come first."""
    sql = "SELECT job_id FROM evidence WHERE worktree_id = ? AND job_id NOT GLOB ? ORDER BY seq DESC LIMIT 1"
    last = await db.value(sql, worktree.id, f"{FORGE_ROUND}*") or ""
    checked = worktree.verification.job_id if worktree.HasField("merge") else ""
    return [each for job_id in dict.fromkeys((checked, last)) for each in await evidence_of(db, worktree.id, job_id)]


async def shared_paths(db: Reader, worktree: Worktree) -> dict[str, list[str]]:
    """By the id of each other unmerged worktree of its project, oldest first: the files that both change.

    One that stands on the other has its changes already.
    """
    rows = await db.rows(
        f"""
        SELECT id, path FROM checked_paths AS ours JOIN checked_paths AS theirs USING (path)
        JOIN worktrees ON id = theirs.worktree_id
        WHERE ours.worktree_id = ?1 AND id != ?1 AND project_id = ?2 AND state NOT IN {tuple(ENDED)}
        AND below_id != ?1 AND id != ?3
        ORDER BY seq, path
        """,
        *(worktree.id, worktree.project_id, worktree.footing.below_id),
    )
    shared: dict[str, list[str]] = {}
    for worktree_id, path in rows:
        shared.setdefault(worktree_id, []).append(path)
    return {worktree_id: paths[:_MOST_SHARED_PATHS] for worktree_id, paths in shared.items()}


async def compare(
    database: Database, links: Links, worktree: Worktree, commit: str = "", base: str = ""
) -> CompareBranchResponse:
    """Its branch and its target, as the host that merges it sees them now. A commit that is named is examined too."""
    async with database.read() as db:
        host = await find_host(db, worktree.host_id)
    request = CompareBranchRequest(
        host_id=host.id, root=worktree.root, branch=worktree.branch, target=worktree.target, commit=commit, base=base
    )
    request.examine = bool(commit)
    request.checks.extend(worktree.checks or worktree.project_checks)
    request.subfolder = worktree.subfolder
    if not stacking.is_stacked(worktree):
        return await links.ask(host, request, CompareBranchResponse)
    request.base = base or worktree.fork_point
    found = await links.ask(host, request, CompareBranchResponse)
    # How it stands with its target is the concern of the one below.
    found.behind = 0
    found.ClearField("conflicts")
    return found
