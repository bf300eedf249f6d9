"""What a pull request puts in the feed: whatever about it needs a person now."""

from truss_api.v1 import feed_pb2 as pb
from truss_api.v1 import pull_pb2, work_pb2
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.work_pb2 import Work
from truss_server.chat.exports.markdown import plain
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Transaction
from truss_server.extras.feed.rows import about, post, resolve, standing
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.rows import WORK
from truss_server.work.states import AT_REST, ENDED

_NEEDING_A_PERSON = {
    work_pb2.NEXT_STEP_FIX_JOBS: pb.OCCASION_FAILURE,
    work_pb2.NEXT_STEP_RESOLVE: pb.OCCASION_FAILURE,
    work_pb2.NEXT_STEP_SYNC: pb.OCCASION_FAILURE,
    work_pb2.NEXT_STEP_ANSWER_REVIEW: pb.OCCASION_FINISH,
    work_pb2.NEXT_STEP_MERGE: pb.OCCASION_FINISH,
}


def speaks_for(work: Work) -> bool:
    """It is on its forge as it is, or failed to get there, so that being ready is no news."""
    if work.failure.of_push:
        return True
    passed = work.state == work_pb2.WORK_STATE_READY
    return work.HasField("pull") and passed and work.next_step != work_pb2.NEXT_STEP_PUSH


async def follow(tx: Transaction, work: Work) -> None:
    if not (work.HasField("pull") or work.remote or work.failure.of_push):
        await resolve(tx, f"pull/{work.id}")
        return
    await _follow_pull(tx, work)
    await _follow_login(tx, work)


async def _follow_pull(tx: Transaction, work: Work) -> None:
    cause = f"pull/{work.id}"
    entry = await _entry_for(tx, work)
    if not entry:
        await resolve(tx, cause)
    elif not (earlier := await standing(tx, cause)) or (earlier.title, earlier.occasion) != (
        entry.title,
        entry.occasion,
    ):
        await post(tx, entry, cause)


async def _entry_for(tx: Transaction, work: Work) -> Entry | None:
    pull, occasion = work.pull, _occasion(work)
    if not occasion:
        return None
    if work.task_id:
        entry = Entry(source=work.title, task_id=work.id, project_id=work.project_id, link=f"/review?task={work.id}")
    elif work.session_ids:
        entry = about(await SESSIONS.find(tx, work.session_ids[0]))
    else:
        return None
    entry.occasion = occasion
    entry.kind = pb.ENTRY_KIND_ERROR if occasion == pb.OCCASION_FAILURE else pb.ENTRY_KIND_FINISHED
    entry.title = f"{pull.label}: {work.summary}" if pull.label else work.summary
    if work.HasField("failure") and not work.failure.of_push and work.merge.failure:
        entry.title = f"{pull.label}: Not merged"
    entry.text = plain(work.reason if work.HasField("failure") else pull.refusal or pull.title)
    if work.keep_green.gave_up:
        entry.title, entry.text = f"{pull.label}: Keep green gave up", plain(work.keep_green.gave_up)
    return entry


def _occasion(work: Work) -> pb.Occasion.ValueType:
    pull = work.pull
    if work.state not in AT_REST or work.agent_busy or work.keep_green.fixing:
        return pb.OCCASION_UNSPECIFIED
    if work.keep_green.gave_up:
        return pb.OCCASION_FAILURE
    if work.HasField("failure"):
        return pb.OCCASION_FAILURE if speaks_for(work) else pb.OCCASION_UNSPECIFIED
    if pull.state == pull_pb2.PULL_STATE_CLOSED and speaks_for(work):
        return pb.OCCASION_FAILURE
    if pull.state != pull_pb2.PULL_STATE_OPEN:
        return pb.OCCASION_UNSPECIFIED
    if pull.tone == pull_pb2.TONE_BAD and work.summary == pull.summary:
        return pb.OCCASION_FAILURE
    return _NEEDING_A_PERSON.get(work.next_step, pb.OCCASION_UNSPECIFIED)


async def _follow_login(tx: Transaction, work: Work) -> None:
    """One entry for a host and a forge, however many pull requests it concerns."""
    cause = f"login/{work.host_id}/{work.pull.forge_url}"
    if _needs_login(work):
        if not await standing(tx, cause):
            host = await HOSTS.find(tx, work.host_id)
            entry = Entry(kind=pb.ENTRY_KIND_ERROR, occasion=pb.OCCASION_FAILURE, source=host.name, link="/inbox")
            entry.title, entry.text = f"Sign in to {work.pull.forge_name} again", plain(work.pull.problem)
            await post(tx, entry, cause)
    elif await standing(tx, cause):
        others = await WORK.select(tx, "in_use")
        alike = (each for each in others if (each.host_id, each.pull.forge_url) == (work.host_id, work.pull.forge_url))
        if not any(map(_needs_login, alike)):
            await resolve(tx, cause)


def _needs_login(work: Work) -> bool:
    return work.pull.needs_login and work.state not in ENDED
