"""Carries out keep green, at the end of every write. `green_rules` has the conditions."""

from datetime import UTC

from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import turn_pb2, watch_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import KeepGreen
from truss_api.v1.pull_service_pb2 import SetKeepGreenRequest
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import TURNS
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.work import forge_jobs, hooks, prompts, pull_prompts, threads
from truss_server.work.machine import WorktreeMachine
from truss_server.work.pulls import green_rules as rules
from truss_server.work.rows import WORKTREES, find_worktree, fittest_chat, worktree_round
from truss_server.work.saving import changing
from truss_server.work.states import Action, refusal, require
from truss_server.work.steps import REASON_CHARACTERS
from truss_server.work.worktree_pb2 import Fix, Worktree

_ACTOR = "keep green"
_UNASKED = (
    "Truss sends this by itself, to keep the pull request green. Do not push: when you stop, Truss checks your "
    "changes and pushes them."
)
_YOURS_TO_PUSH = "so nothing was pushed. Review the changes, and push them yourself."
_EDITED = f"Its files were changed by somebody other than the agent, {_YOURS_TO_PUSH}"
_PROMPTED = f"Its agent was given another prompt meanwhile, {_YOURS_TO_PUSH}"


async def choose(tx: Transaction, request: SetKeepGreenRequest) -> None:
    if bool(request.worktree_id) == bool(request.project_id):
        raise TrussError(Reason.INVALID, "Name either a worktree or a project.")
    if request.tries > rules.MOST_TRIES:
        raise TrussError(Reason.INVALID, f"Give at most {rules.MOST_TRIES} tries, or 0 to turn it off.")
    if request.project_id:
        project = await PROJECTS.find(tx, request.project_id)
        tx.project_id, project.keep_green = project.id, request.tries
        await PROJECTS.save(tx, project)
        for worktree in await WORKTREES.select(tx, "in_use AND project_id = ?", project.id):
            async with changing(tx, worktree.id) as machine:
                await _follow_project(tx, machine.worktree)
        return
    async with changing(tx, (await find_worktree(tx, request.worktree_id)).id) as machine:
        worktree = machine.worktree
        tx.project_id = worktree.project_id
        if request.tries and rules.is_a_strangers(worktree):
            why = "Its author may not write to the repository, so nothing of it goes to an agent unasked."
            raise TrussError(Reason.MOVE_REFUSED, f"{why} Send failed jobs with `trussctl worktree send-back --jobs`.")
        worktree.own_tries = request.HasField("tries")
        if worktree.own_tries:
            rules.set_tries(worktree, request.tries)
        await _follow_project(tx, worktree)


async def prompted_by_run(tx: Transaction, worktree_id: str, turn: Turn) -> None:
    """What a card's run itself says to its agent, such as that the checks failed, is no person's prompt."""
    async with changing(tx, worktree_id) as machine:
        mending = machine.worktree.mending
        if mending.HasField("fix") and mending.fix.fence == machine.worktree.card.fence:
            mending.fix.turn_id = turn.id


async def folder_edited(tx: Transaction, host_id: str, folder: str) -> None:
    worktree = await worktree_round(tx, host_id, folder)
    if worktree and rules.has_an_open_fix(worktree):
        async with changing(tx, worktree.id) as machine:
            _give_up(machine.worktree, _EDITED)


async def follow(tx: Transaction, changes: Changes) -> None:
    """It comes after worktrees have followed their chats, and cards both."""
    about = tx.project_id, tx.task_id
    ids = set()
    for subject, change in changes:
        if change.turn.state in (turn_pb2.TURN_STATE_QUEUED, turn_pb2.TURN_STATE_SENT):
            await _notice_prompt(tx, change.turn)
        elif subject.topic == watch_pb2.TOPIC_WORK:
            ids.add(change.work.id)
        elif change.comment.HasField("thread"):
            ids.add(change.comment.worktree_id)
    for worktree_id in sorted(ids - {""}):
        if await tx.value("SELECT 1 FROM worktrees WHERE id = ?", worktree_id):
            await _follow_worktree(tx, worktree_id)
    tx.project_id, tx.task_id = about


async def _notice_prompt(tx: Transaction, turn: Turn) -> None:
    """A prompt is queued when it is made, and again whenever it is edited."""
    found = await WORKTREES.select(tx, "id = (SELECT worktree_id FROM sessions WHERE id = ?)", turn.session_id)
    if not (found and rules.has_an_open_fix(found[0])):
        return
    async with changing(tx, found[0].id) as machine:
        fix = machine.worktree.mending.fix
        if turn.state == turn_pb2.TURN_STATE_SENT:
            fix.stage = Fix.STAGE_WORKING
        elif turn.id != fix.turn_id or turn.create_time.ToDatetime(UTC) != tx.now:
            _give_up(machine.worktree, _PROMPTED)


async def _follow_worktree(tx: Transaction, worktree_id: str) -> None:
    async with changing(tx, worktree_id) as machine:
        worktree = machine.worktree
        await threads.forget_earlier_pull(tx, worktree)
        await _follow_project(tx, worktree)
        if not rules.is_on(worktree):
            _turn_off(worktree)
            return
        rules.note_work(worktree)
        rejection = await _go_on(tx, machine) if worktree.mending.HasField("fix") else ""
        if not worktree.mending.HasField("fix") and rules.is_green(worktree):
            worktree.keep_green.used = 0
            worktree.keep_green.gave_up = ""
    if rejection:
        await _try(tx, worktree_id, rejection)
    elif not worktree.mending.HasField("fix") and rules.may_begin(worktree):
        await _begin(tx, worktree)


async def _follow_project(db: Reader, worktree: Worktree) -> None:
    if not worktree.own_tries:
        tries = 0 if worktree.foreign else (await PROJECTS.find(db, worktree.project_id)).keep_green
        if tries != worktree.keep_green.tries:
            rules.set_tries(worktree, tries)


async def _begin(tx: Transaction, worktree: Worktree) -> None:
    """Sends what has not been answered on this commit, if anything has not."""
    mending = worktree.mending
    jobs = [] if mending.jobs_answered else forge_jobs.failed(worktree.pull)
    unsent = [] if mending.review_answered else await _asked_for(tx, worktree)
    if not (jobs or unsent):
        return
    async with changing(tx, worktree.id) as machine:
        worktree = machine.worktree
        if mending.worked_since_check and rules.has_a_try_left(worktree):
            machine.check()  # only that is sure to find what a person's last prompt made
            return
        worktree.mending.jobs_answered |= bool(jobs)
        worktree.mending.review_answered |= bool(unsent)
        rules.note_failures(worktree)
        if not rules.has_a_try_left(worktree):
            _give_up(worktree, rules.spent_words(worktree))
            return
        head = worktree.pull.head_commit
        worktree.mending.fix.CopyFrom(Fix(commit=head, prompted_at=head))
        worktree.keep_green.gave_up = ""
    review = pull_prompts.to_address(each.passage for each in unsent)
    if await _try(tx, worktree.id, pull_prompts.cautioned(pull_prompts.to_mend_jobs(worktree.pull, jobs), review)):
        async with changing(tx, worktree.id) as machine:
            green = machine.worktree.keep_green
            await forge_jobs.mark_sent(tx, machine.worktree, jobs, KeepGreen(tries=green.tries, used=green.used))
            await threads.mark_sent(tx, machine.worktree, unsent)


async def _asked_for(db: Reader, worktree: Worktree) -> list[threads.Unsent]:
    """Writers' unsent remarks, if one who asks for changes has made any. An author's own "Done" starts nothing."""
    objectors = rules.objectors(worktree)
    unsent = await threads.to_send(db, worktree) if objectors else []
    new = (remark for each in unsent for remark in each.comment.thread.remarks if remark.id in each.remark_ids)
    return unsent if any(remark.author in objectors for remark in new) else []


async def _try(tx: Transaction, worktree_id: str, text: str) -> bool:
    """Spends a try on this prompt, and says whether it went. A refusal must not fail the write that led to it."""
    worktree = await WORKTREES.find(tx, worktree_id)
    text = f"{_UNASKED}\n\n{text}"
    try:
        if worktree.HasField("card"):
            await hooks.send_card_back(tx, worktree.id, text, False, _ACTOR)
            begun = Fix(fence=worktree.card.fence + 1)
        else:
            begun = await _prompt_chat(tx, worktree, text)
    except TrussError as error:
        async with changing(tx, worktree_id) as machine:
            _give_up(machine.worktree, f"Its agent could not be prompted. {error.message}")
        return False
    async with changing(tx, worktree_id) as machine:
        machine.worktree.mending.fix.MergeFrom(begun)
        machine.worktree.mending.fix.stage = Fix.STAGE_UNSPECIFIED
        machine.worktree.keep_green.used += 1
    return True


async def _prompt_chat(tx: Transaction, worktree: Worktree, text: str) -> Fix:
    chat = await fittest_chat(tx, worktree)
    if not chat or chat.archived:
        raise TrussError(Reason.NOT_FOUND, "It has no chat that is not archived. Start one in it.")
    turn = await turns.enqueue(tx, chat.id, text, ())
    await turns.advance(tx, chat.id)
    return Fix(turn_id=turn.id)


async def _go_on(tx: Transaction, machine: WorktreeMachine) -> str:
    """Takes a fix to its next stage. Returns a prompt if the checks have rejected it, and it may try again."""
    worktree = machine.worktree
    fix = worktree.mending.fix
    if worktree.state == pb.WORK_STATE_PUSHING:
        fix.stage = Fix.STAGE_PUSHING
    elif fix.stage == Fix.STAGE_PUSHING:
        _pushed(worktree)
    elif worktree.state == pb.WORK_STATE_SYNCING:
        _give_up(worktree, f"It was synced meanwhile, {_YOURS_TO_PUSH}")
    elif not fix.stage and rules.has_changed_from(worktree, fix.prompted_at):
        _give_up(worktree, _EDITED)
    elif rules.is_in_a_run(worktree) or worktree.agent_busy or worktree.state == pb.WORK_STATE_CHECKING:
        pass
    elif worktree.HasField("card") and worktree.card.fence != fix.fence:
        _give_up(worktree, "Its card was stopped, or run by somebody else.")
    elif not worktree.HasField("card") and fix.stage != Fix.STAGE_CHECKING:
        await _check(tx, machine)
    elif worktree.state == pb.WORK_STATE_READY:
        _push(machine)
    elif _may_mend_again(worktree):
        fix.prompted_at = worktree.status.commit
        return prompts.to_mend(worktree.failure)
    else:
        _give_up(worktree, f"The fix did not pass its checks. {worktree.reason or 'It was stopped before them.'}")
    return ""


def _may_mend_again(worktree: Worktree) -> bool:
    """A card's run has handed such a rejection back by itself."""
    rejected = worktree.failure.kind == pb.WorkFailure.KIND_REJECTED
    return rejected and rules.has_a_try_left(worktree) and not worktree.HasField("card")


async def _check(db: Reader, machine: WorktreeMachine) -> None:
    worktree = machine.worktree
    turn = await TURNS.get(db, worktree.mending.fix.turn_id) or Turn()
    if turn.state in UNFINISHED_TURN_STATES:
        return
    if turn.state != turn_pb2.TURN_STATE_COMPLETED:
        _give_up(worktree, f"The agent's turn did not finish. {turn.error or 'It was stopped.'}")
    elif why := refusal(worktree, Action.CHECK):
        _give_up(worktree, f"The fix could not be checked. {why}")
    else:
        machine.check()
        worktree.mending.fix.stage = Fix.STAGE_CHECKING


def _push(machine: WorktreeMachine) -> None:
    worktree = machine.worktree
    commit = worktree.verification.commit
    if commit == worktree.mending.fix.commit:
        _give_up(worktree, "The agent changed nothing. Its reply may say why.")
    elif commit == worktree.push.commit:  # its agent asked to push it, and was allowed
        worktree.mending.ClearField("fix")
    else:
        try:
            require(worktree, Action.PUSH)
            machine.push(commit)
            worktree.mending.fix.stage = Fix.STAGE_PUSHING
        except TrussError as error:
            _give_up(worktree, f"The fix could not be pushed. {error.message}")


def _pushed(worktree: Worktree) -> None:
    if worktree.push.commit == worktree.verification.commit:
        worktree.mending.ClearField("fix")
    else:
        _give_up(worktree, f"The fix could not be pushed. {worktree.reason}")


def _give_up(worktree: Worktree, why: str) -> None:
    worktree.mending.ClearField("fix")
    worktree.keep_green.gave_up = one_line(why, REASON_CHARACTERS)


def _turn_off(worktree: Worktree) -> None:
    """A fix that is under way is left to the person."""
    if worktree.mending.HasField("fix"):
        worktree.mending.ClearField("fix")
    if worktree.keep_green.gave_up:
        worktree.keep_green.gave_up = ""
