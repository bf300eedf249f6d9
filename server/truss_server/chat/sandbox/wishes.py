"""What a project's truss.toml says of its sandbox. An agent can write that file, so by itself it only narrows."""

from truss_api.credentials import new_id
from truss_api.sandbox import Level, covers, describe_opening, is_wider, level_word
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.project_pb2 import Project
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_UNSPECIFIED, Opening
from truss_api.v1.task_worktree_pb2 import GetRepositoryResponse
from truss_link.host_work_pb2 import PlanWorktreeResponse, ReadSandboxWishResponse
from truss_link.job_pb2 import JobOutcome
from truss_server.chat.approvals.rows import APPROVALS, save
from truss_server.chat.grants import rows as grants
from truss_server.chat.grants.rows import GRANTS
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.projects.rows import PROJECTS, set_level

# Its `sandbox` is unset if the file was not read, and empty if that says nothing of it.
Reading = GetRepositoryResponse | JobOutcome | PlanWorktreeResponse | ReadSandboxWishResponse


async def heed(tx: Transaction, project_id: str, reading: Reading) -> None:
    """Acts only on what differs from the last reading, so an operator's answer or own choice stands."""
    if not reading.HasField("sandbox"):
        return
    wish = reading.sandbox
    project = await PROJECTS.find(tx, project_id)
    if wish == project.sandbox_wish:
        return
    unanswered = await _take_back(tx, project.id)
    settled = [each for each in project.sandbox_wish.openings if each not in unanswered.openings]
    level_is_news = wish.level and (wish.level != project.sandbox_wish.level or unanswered.sandbox)
    project.sandbox_wish.CopyFrom(wish)
    await PROJECTS.save(tx, project)

    if level_is_news and is_wider(project.sandbox, wish.level):
        await set_level(tx, project, wish.level)
    granted = await _revoke_unwished(tx, project)
    new = [each for each in wish.openings if each not in settled and not any(covers(had, each) for had in granted)]
    wider = wish.level if level_is_news and is_wider(wish.level, project.sandbox) else SANDBOX_LEVEL_UNSPECIFIED
    if new or wider:
        await _ask(tx, project, wider, new)


async def _take_back(tx: Transaction, project_id: str) -> Approval:
    """Lapses what was asked for an earlier reading, and returns that."""
    unanswered = Approval()
    held = await APPROVALS.select(tx, "session_id ISNULL AND state = ?", pb.APPROVAL_STATE_OPEN)
    for unanswered in (approval for approval in held if approval.project_id == project_id):
        unanswered.state = pb.APPROVAL_STATE_LAPSED
        await save(tx, unanswered)
    return unanswered


async def _revoke_unwished(tx: Transaction, project: Project) -> list[Opening]:
    """Returns the project's openings that are left."""
    left = []
    for grant in await GRANTS.select(tx, "project_id = ?", project.id):
        if grant.wished and grant.opening not in project.sandbox_wish.openings:
            await grants.revoke(tx, grant)
        elif not grant.HasField("expire_time"):
            left.append(grant.opening)
    return left


async def _ask(tx: Transaction, project: Project, level: Level, openings: list[Opening]) -> None:
    approval = Approval(id=new_id(), kind=pb.APPROVAL_KIND_SANDBOX, state=pb.APPROVAL_STATE_OPEN)
    approval.MergeFrom(Approval(project_id=project.id, sandbox=level, openings=openings))
    wanted = [f"have the sandbox {level_word(level)}"] if level else []
    wanted += map(describe_opening, openings)
    approval.title = one_line(f"The truss.toml of {project.name} asks that its agents may {', '.join(wanted)}")
    approval.description.text = "Agents can edit that file, so this counts only if you allow it."
    approval.create_time.FromDatetime(tx.now)
    await save(tx, approval)
