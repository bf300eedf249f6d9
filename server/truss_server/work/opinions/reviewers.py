"""Starts a reviewer: an ordinary chat, in a scratch copy, that is in no worktree."""

from collections.abc import Sequence

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import Level, narrowest
from truss_api.v1 import common_pb2
from truss_api.v1.common_pb2 import Body, ToolCall
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import Host
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF, SANDBOX_LEVEL_UNSPECIFIED
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL, APPROVAL_MODE_ASK, Reviewing, Session
from truss_link.opinions_pb2 import ReadForReviewerRequest, ReadForReviewerResponse
from truss_server.chat.grants import matching
from truss_server.chat.grants import rows as grants
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.core.names import one_line
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.harnesses.service import usable_harness
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects import levels
from truss_server.work.confining import terms_of_job
from truss_server.work.opinions import findings, prompts
from truss_server.work.opinions.goals import goal_of
from truss_server.work.opinions.rows import editing_opinion, opinion_in, repository_on
from truss_server.work.rows import WORKTREES
from truss_server.work.worktree_pb2 import StoredOpinion, Worktree


async def find_agent(database: Database, links: Links, host_ids: Sequence[str], name: str) -> tuple[Host, Harness]:
    """On the first of these hosts that can run it. That one is away comes before that another lacks it."""
    async with database.read() as db:
        hosts = [await HOSTS.find(db, host_id) for host_id in host_ids]
    refusals = []
    for host in hosts:
        try:
            return host, await usable_harness(database, links, host, name)
        except TrussError as error:
            refusals.append(error)
    raise min(refusals, key=lambda error: error.reason != Reason.HOST_OFFLINE)


async def start(database: Database, links: Links, worktree: Worktree, *, of_race: bool) -> None:
    """Nothing is stored if the opinion has ended or been replaced while its host was asked."""
    opinion = opinion_in(worktree, of_race=of_race)
    host, harness = await find_agent(database, links, opinion.host_ids, opinion.shown.harness)
    asked = ReadForReviewerRequest(host_id=host.id, session_id=new_id())
    asked.most_bytes = prompts.DIFF_BYTES // len(opinion.changes)
    async with database.read() as db:
        asked.repository.CopyFrom(await repository_on(db, host.id, worktree))
    diffs = []
    for change in opinion.changes:
        asked.base, asked.commit = change.base, change.commit
        diffs.append(await links.ask(host, asked, ReadForReviewerResponse))

    async def store(tx: Transaction) -> None:
        current = await WORKTREES.get(tx, worktree.id)
        if not current or opinion_in(current, of_race=of_race) != opinion:
            return
        draft = _draft(current, of_race=of_race)
        draft.id, draft.folder = asked.session_id, diffs[0].folder
        if not current.HasField("card"):
            authors = await SESSIONS.select(tx, "worktree_id = ?", current.id)
            draft.reviewing.quoted_session_ids.extend(each.id for each in authors)
        draft.chosen_sandbox = await _level(tx, opinion, host, current.project_id)
        unasked = draft.chosen_sandbox != SANDBOX_LEVEL_OFF or await _authors_went_unasked(tx, opinion)
        draft.approval_mode = APPROVAL_MODE_ALL if unasked else APPROVAL_MODE_ASK
        chat = await lifecycle.create(tx, draft, harness, opinion.shown.model)
        if not unasked:
            await _let_it_read_and_check(tx, chat, opinion)
        async with editing_opinion(tx, worktree.id, of_race=of_race) as started:
            started.shown.session_id = chat.id
        await turns.enqueue(tx, chat.id, await _prompt(tx, current, diffs, of_race=of_race), ())
        await turns.advance(tx, chat.id)

    await database.write(store)


def _draft(worktree: Worktree, *, of_race: bool) -> Session:
    """Its card's id makes its cost that card's, and holds it to that card's budget."""
    first = opinion_in(worktree, of_race=of_race).changes[0]
    return Session(
        title=one_line(f"{'Comparison' if of_race else 'Second opinion'}: {worktree.title}"),
        project_id=worktree.project_id,
        task_id=worktree.id if worktree.HasField("card") else "",
        reviewing=Reviewing(worktree_id=worktree.id, commit=first.base if of_race else first.commit, of_race=of_race),
    )


async def _prompt(db: Reader, worktree: Worktree, diffs: Sequence[ReadForReviewerResponse], *, of_race: bool) -> str:
    goal = await goal_of(db, worktree)
    if of_race:
        return prompts.to_compare(worktree.comparison, goal, diffs)
    standing = [findings.gist(each) for each in await findings.findings_of(db, worktree.id) if not each.outdated]
    return prompts.to_review(worktree.opinion, goal, diffs[0], [*worktree.opinion_notes.dismissed, *standing])


async def _level(db: Reader, opinion: StoredOpinion, host: Host, project_id: str) -> Level:
    """No wider than the project's or the work's own. Work that went without only takes one that the host can give."""
    reviewed = [await WORKTREES.find(db, change.worktree_id) for change in opinion.changes]
    theirs = narrowest([(await terms_of_job(db, each, host.id)).level for each in reviewed])
    level = narrowest([theirs, await levels.level_on(db, host.id, project_id, SANDBOX_LEVEL_UNSPECIFIED)])
    if not (why := levels.refusal(host, level)):
        return level
    if theirs == SANDBOX_LEVEL_OFF:
        return theirs
    raise TrussError(Reason.SANDBOX_UNAVAILABLE, why)


async def _authors_went_unasked(db: Reader, opinion: StoredOpinion) -> bool:
    chats = [
        chat for each in opinion.changes for chat in await SESSIONS.select(db, "worktree_id = ?", each.worktree_id)
    ]
    return bool(chats) and all(chat.approval_mode == APPROVAL_MODE_ALL for chat in chats)


async def _let_it_read_and_check(tx: Transaction, chat: Session, opinion: StoredOpinion) -> None:
    """With no sandbox, only these are sure to stay in its copy, or have been run on this work already."""
    commands = ["git status", *filter(None, [opinion.setup])]
    for change in opinion.changes:
        commands += [f"git diff {change.base} {change.commit}", f"git switch --force --detach {change.commit}"]
        commands += change.checks
    for command in commands:
        call = ToolCall(kind=common_pb2.TOOL_KIND_EXECUTE, command=Body(text=command))
        for pattern in matching.suggest(call, chat.folder):
            await grants.create(tx, Grant(session_id=chat.id, tool_kind=call.kind, pattern=pattern))
    for kind in (common_pb2.TOOL_KIND_READ, common_pb2.TOOL_KIND_SEARCH):
        await grants.create(tx, Grant(session_id=chat.id, tool_kind=kind, pattern="**"))
