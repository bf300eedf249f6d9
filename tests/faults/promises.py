"""A checker for each of Truss's promises. Each raises AssertionError, which names the promise, if it was broken."""

import contextlib
from collections import Counter, defaultdict
from itertools import takewhile

import grpc
import psutil
from google.protobuf.message_factory import GetMessageClass

from tests.support.served import DESCRIPTORS
from tests.support.waiting import wait_for
from truss_api.channel import CLIENT_OPTIONS, bearer
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import turn_pb2
from truss_api.v1.item_pb2 import SPEAKER_AGENT, SPEAKER_USER
from truss_api.v1.task_pb2 import MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH, TASK_STATE_COMPLETE, Task
from truss_api.v1.work_pb2 import WORK_STATE_MERGED

# Each exchanges a one-time code.
PUBLIC_METHODS = {"ExchangeLoginCode", "JoinHost"}
_REWRITING = (MERGE_METHOD_SQUASH, MERGE_METHOD_REBASE)


def whole(chat, timeout=60):
    """All that the agent said is in the hub once and in order, and a watcher has come to the hub's state."""

    def stored():
        return [(item.id, item.status, item.text) for item in chat.api.items(chat.id)]

    wait_for(lambda: _said(chat) == chat.sent_text(), "whole: the hub to hold just what the agent said", timeout)
    wait_for(lambda: chat.watcher.rows() == stored(), "whole: the watcher to agree with the hub", timeout)
    assert not chat.watcher.faults, f"whole: {chat.watcher.faults}"


@contextlib.contextmanager
def durable(chat, accepted=()):
    """What the watcher has been shown, and the turns that were accepted, are still there after the block."""
    shown = chat.watcher.rows()
    assert shown, "durable: nothing was shown, so nothing is checked"
    yield
    texts = {item.id: item.text for item in chat.api.items(chat.id)}
    for item_id, _, text in shown:
        assert item_id in texts and texts[item_id].startswith(text), f"durable: {item_id} lost what was shown"
    turns = {turn.id for turn in chat.api.ListTurns(session_id=chat.id).turns}
    assert turns >= {turn.id for turn in accepted}, "durable: an accepted prompt is gone"


@contextlib.contextmanager
def alive(chat, turn):
    """A running turn, its process and its open approvals all outlive the block."""

    def approvals():
        return [approval.id for approval in chat.api.ListApprovals(session_id=chat.id).approvals]

    pid, waiting = chat.pids()[-1], approvals()
    yield
    assert is_running(pid), "alive: the harness is gone"
    assert chat.api.turn(turn).state == turn_pb2.TURN_STATE_RUNNING, "alive: the turn has ended"
    assert approvals() == waiting, "alive: the open approvals changed"


def resumable(chat, turn):
    """The turn is marked interrupted, and the next prompt resumes the conversation or says that it could not."""
    assert chat.api.wait_turn(turn).state == turn_pb2.TURN_STATE_INTERRUPTED, "resumable: not marked interrupted"
    wait_for(lambda: all(item.status not in OPEN_ITEM_STATUSES for item in chat.api.items(chat.id)), "rows to close")
    conversation = chat.received("session/prompt")[-1]["params"]["sessionId"]
    following = chat.run({"say": "going on"})
    assert following.state == turn_pb2.TURN_STATE_COMPLETED, f"resumable: {following.error}"
    resumed = chat.received("session/prompt")[-1]["params"]["sessionId"] == conversation
    admitted = any("lost its context" in notice for notice in chat.notices())
    assert resumed != admitted, f"resumable: resumed={resumed}, but said otherwise"


def once(chat):
    """The agent got no prompt more often than the transcript shows it, and no answer twice."""
    given = Counter(message["params"]["prompt"][-1]["text"] for message in chat.received("session/prompt"))
    shown = Counter(item.text for item in chat.items("message") if item.message.speaker == SPEAKER_USER)
    assert given and given <= shown, f"once: the agent got {given - shown} too often"
    answers = Counter((message["pid"], message["id"]) for message in chat.log("received") if "method" not in message)
    assert all(count == 1 for count in answers.values()), "once: an answer arrived twice"


@contextlib.contextmanager
def tidy(doomed, bystanders=(), timeout=60):
    """Of these pids, the first are all gone after the block, and the others are all still running."""
    assert all(map(is_running, [*doomed, *bystanders])), "tidy: not running to begin with"
    processes = [psutil.Process(pid) for pid in doomed]
    try:
        yield
        wait_for(lambda: not any(map(is_running, doomed)), "tidy: the session's processes to end", timeout)
        assert all(map(is_running, bystanders)), "tidy: another process was ended"
    finally:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()


def gated(work):
    """A card or a chat's worktree is merged by an operator's word, and its checks passed on the very commit merged."""
    result, git = work.result, work.project.git
    merge = result.merge
    merged = TASK_STATE_COMPLETE if isinstance(result, Task) else WORK_STATE_MERGED
    assert result.state == merged, f"gated: not merged. {result.reason}"
    assert merge.operator, "gated: nobody gave the word"
    assert merge.commit in git("rev-list", result.target), "gated: the target lacks the commit"
    before, after = _own_step(merge)
    assert after in git("rev-list", merge.commit), "gated: the commit that was checked lacks its work"
    if merge.method in _REWRITING:
        # With that base, the work that it is stacked on counts as merged.
        footing = git("commit-tree", "-p", before, "-p", result.verification.base, "-m", "Both", f"{before}^{{tree}}")
        as_merged = git("merge-tree", "--write-tree", footing, merge.reviewed_commit)
        assert as_merged == git("rev-parse", f"{after}^{{tree}}"), "gated: not what was reviewed"
    else:
        assert merge.reviewed_commit in git("rev-list", after), "gated: not what was reviewed"
    passed = {each.command for each in work.evidence if each.passed and each.commit == merge.commit}
    checks = set(result.checks or getattr(result, "project_checks", ()))
    assert passed >= checks and (checks or merge.no_checks), "gated: the merged commit was not checked"


def seen(work):
    """The target got what the person was shown and no more, and all else in the folder was named to them."""
    merge, shown, git = work.result.merge, work.shown, work.project.git

    def changes(old, new):
        listed = git("diff-tree", "-r", "-z", "--no-abbrev", old, new).split("\0")[:-1]
        return {name: facts.split()[1::2] for facts, name in zip(listed[::2], listed[1::2], strict=True)}

    assert merge.reviewed_commit == shown.commit, "seen: another commit was merged"
    before, after = _own_step(merge)
    commits = set(git("rev-list", f"{before}..{after}").split()) - {after}
    known = set(git("rev-list", f"{shown.base}..{shown.commit}").split())
    made_again = merge.method == MERGE_METHOD_REBASE and len(commits) < len(known)
    assert commits <= known or made_again, "seen: unseen commits landed"
    reviewed, theirs = changes(shown.base, shown.commit), changes(shown.base, before)
    for name, content in changes(before, after).items():
        assert name in reviewed and (name in theirs or content == reviewed[name]), f"seen: {name} landed unseen"
    named = [each.path for each in shown.left_out]
    unsaid = [name for name in work.beyond if name not in named and not name.startswith(_folders(named))]
    assert not unsaid, f"seen: {unsaid} were left out unsaid"


def gated_and_seen_together(members, start):
    """Since it was at `start`, their target has gained the work of those that are merged and nothing else, and has
    only ever moved to a commit on which the checks of all that it then gained had passed."""
    git, target = members[0].project.git, members[0].result.target
    landed = [each for each in members if each.result.merge.commit]
    for member in landed:
        gated(member)
        seen(member)
    steps, tip = dict(_own_step(each.result.merge) for each in landed), start
    while tip in steps:
        tip = steps.pop(tip)
    assert not steps and tip == git("rev-parse", target), "seen: the target has more than its train's work"
    moves = takewhile(lambda commit: commit != start, git("log", "--walk-reflogs", "--format=%H", target).split())
    checked = {each.result.merge.commit for each in landed}
    assert Counter(moves) == Counter(checked), "gated: the target moved to a commit that was not checked, or twice"


def gated_on_forge(work, repository):
    """A merge that Truss asked of a forge has an operator's word, and its checks and jobs passed on that commit."""
    result = work.result
    merge, pull = result.merge, _pull_on(repository, result)
    # A forge that is cut off may move the target and no more. `seen_on_forge` looks at that target.
    assert (pull.state == "merged" or merge.unanswered) and merge.pull_url, (
        f"gated: not merged on the forge. {result.reason}"
    )
    assert merge.operator and not merge.elsewhere, "gated: nobody gave the word"
    assert pull.head_commit == merge.reviewed_commit, "gated: not what was reviewed"
    on_it = [each for each in work.evidence if each.commit == pull.head_commit]
    last = {each.command: each.passed for each in on_it}
    checks = set(result.checks or getattr(result, "project_checks", ()))
    assert all(last.values()) and checks <= last.keys(), "gated: the merged commit was not checked"
    assert last or merge.no_checks, "gated: nothing was proved"


def seen_on_forge(work, repository):
    """The forge's branch is the commit that the person was shown, and its target got that commit's changes alone."""
    result, shown, clone = work.result, work.shown, repository.world.scratch().init()
    pull = _pull_on(repository, result)
    assert pull.head_commit == shown.commit, "seen: another commit was merged"
    clone.git("fetch", "--quiet", repository.login_url(), pull.base_branch)
    clone.git("fetch", "--quiet", work.project.root, shown.commit)
    landed = result.merge.commit
    before = clone.git("rev-parse", f"{landed}~{1 if result.merge.method != MERGE_METHOD_REBASE else _count(work)}")
    as_merged = clone.git("merge-tree", "--write-tree", before, shown.commit)
    assert as_merged == clone.git("rev-parse", f"{landed}^{{tree}}"), "seen: something landed unseen"


@contextlib.contextmanager
def harmless(checkout, *names):
    """These files, or else all that it has, are the same after the block, byte for byte."""
    before = {name: content for name, content in checkout.contents().items() if not names or name in names}
    assert before and set(before) >= set(names), "harmless: there is nothing to lose"
    yield
    after = checkout.contents()
    changed = [name for name, content in before.items() if after.get(name) != content]
    assert not changed, f"harmless: {changed} changed or went"


def closed(address, token=None):
    """Every RPC, streams included, refuses a caller with this token or none."""
    methods = [method for service in DESCRIPTORS for method in service.methods if method.name not in PUBLIC_METHODS]
    assert {"Link", "Watch", "ListFolders"} <= {method.name for method in methods}
    with grpc.insecure_channel(address, CLIENT_OPTIONS) as channel:
        for method in methods:
            call = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
            request = GetMessageClass(method.input_type)().SerializeToString()
            answers = call(request, metadata=bearer(token) if token else (), timeout=60)
            try:
                next(answers, None)
            except grpc.RpcError as error:
                assert error.code() == grpc.StatusCode.UNAUTHENTICATED, f"closed: {method.name} gave {error.code()}"
            else:
                raise AssertionError(f"closed: {method.name} answered")


def literal(chat, text):
    """Text reaches the agent, and comes back to a client, exactly as it was written."""
    chat.api.wait_turn(chat.api.SendPrompt(session_id=chat.id, text=text).turn)
    assert chat.received("session/prompt")[-1]["params"]["prompt"][-1]["text"] == text, "literal: changed on the way in"
    assert _said(chat).endswith(f"echo: {text}"), "literal: changed on the way out"
    whole(chat)


def confined(baits):
    """From no place where an agent's code runs does any way out of its sandbox work."""
    places = defaultdict(list)
    for place, way in sorted(baits.try_every_way_out()):
        places[way].append(place)
    assert not places, "confined: " + "\n".join(f"{', '.join(each)} could {way}" for way, each in places.items())


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _own_step(merge):
    """Before and after one worktree's work. In a train, other members' steps come before and after that."""
    return (merge.train.before, merge.train.after) if merge.train.after else (merge.onto, merge.commit)


def _pull_on(repository, result):
    return next(pull for pull in repository.pulls() if pull.number == result.pull.number)


def _count(work):
    return int(work.project.git("rev-list", "--count", "--no-merges", f"{work.shown.base}..{work.shown.commit}"))


def _folders(paths):
    return tuple(path for path in paths if path.endswith("/"))


def _said(chat):
    return "".join(item.text for item in chat.items("message") if item.message.speaker == SPEAKER_AGENT)
