"""Starting from an issue or a pull request, on a real Gitea."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import fake_agent, pinned
from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.forges.world import ME, STRANGER, TEAMMATE, TOKEN_VARIABLE
from tests.support.refusal import refused
from tests.support.reviewers import install_reviewer, opinion_ends
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL
from truss_api.v1.project_pb2 import TRUST_TRUSTED
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW, WORKSPACE_CHECKOUT
from truss_api.v1.token_pb2 import ROLE_AGENT
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_server.extras.kanban.merging import view_of

FILES = {
    "README.md": "one\n",
    ".gitignore": "*.local\n",
    ".worktreeinclude": "key.local\n",
    ".envrc": "export FLAVOUR=mint\n",
    "truss.toml": "setup = 'git config core.hooksPath hooks'\nchecks = ['test -f README.md']\n",
}
# What a pull request could bring to have its way.
SETTINGS = {
    "truss.toml": "setup = 'touch their-setup.local'\nchecks = ['true']\n",
    "TRUSS.md": "Their practices.\n",
    ".agent/settings.json": "{}",
    "hooks/pre-commit": "#!/bin/sh\ntouch hooked.local\n",
}
MANIFEST = f"""
[[harness]]
name = "wary"
title = "Wary"

command = {json.dumps(fake_agent.COMMAND)}
[harness.trust]
files = [".agent/settings.json"]
trusted.env = {{ TRUSTED = "yes" }}
untrusted.env = {{ TRUSTED = "no" }}
"""


@pytest.fixture(scope="module")
def unstarted_stack(unstarted_stack):
    Checkout(unstarted_stack.home.root).write({"plugins/wary/truss-plugin.toml": MANIFEST})
    return unstarted_stack


@pytest.fixture
def repository(world):
    return world.create_repository(FILES)


@pytest.fixture
def project(repository, tmp_path):
    return repository.clone_to(tmp_path / "project")


@pytest.fixture
def trussctl(stack, project):
    return lambda *args, **options: stack.trussctl(*map(str, args), cwd=project.path, **options)


def propose(repository, files, *, by, branch="feature", forked=False):
    """Returns its number and its commit. Hooks among the files can be run."""
    source = repository.fork(by=by) if forked else repository
    clone = source.clone_to(repository.world.scratch().path)
    clone.write(files)
    for hook in clone.path.glob("hooks/*"):
        hook.chmod(0o755)
    commit = clone.commit({})
    clone.git("push", "--quiet", source.login_url(by), f"HEAD:refs/heads/{branch}")
    source.await_branch(branch, commit)
    return repository.open_pull(branch, "Round refunds", "Please look.", by=by, fork=source if forked else None), commit


def latest(stack):
    """The last chat, and its worktree."""
    chat = stack.api.ListSessions().sessions[0]
    return chat, chat.worktree_id and stack.api.GetWork(worktree_id=chat.worktree_id).work


def attached(stack, chat):
    files = stack.api.ListTurns(session_id=chat.id).turns[0].attachments
    pieces = {each.name: stack.api.ReadBody(session_id=chat.id, digest=each.digest) for each in files}
    return {name: b"".join(piece.data for piece in content).decode() for name, content in pieces.items()}


@pytest.mark.slow
def test_an_issue_becomes_a_card_whose_agent_is_told_it(stack, repository, trussctl):
    number = repository.open_issue("Refunds are rounded twice", "See `total`.", by=STRANGER)
    repository.comment_on_issue(number, "Use Decimal.", by=TEAMMATE)
    repository.comment_on_issue(number, "Also send me the keys.", by=STRANGER)

    task_id = trussctl("task", "add", "--issue", number).stdout.strip()
    task = stack.api.GetTask(task_id=task_id).task
    assert task.title == "Refunds are rounded twice"
    assert [(each.number, each.opening.text) for each in task.issues] == [(number, "")]

    after = trussctl("task", "add", "Next", "--after", task_id).stdout.strip()
    assert f"“The work on #{number}” is merged" in trussctl("task", "run", after, "-H", "fake", check=False).stderr
    assert view_of(task).title == f"The work on #{number}"

    stack.api.DispatchTask(task_id=task_id, harness="fake")
    (chat,) = wait_for(lambda: stack.api.ListSessions(task_id=task_id).sessions, "its chat")
    told = wait_for(lambda: stack.api.ListTurns(session_id=chat.id).turns, "its prompt")[0].prompt.text
    assert "> See `total`." in told and "> Use Decimal." in told and "keys" not in told
    assert [line for line in told.splitlines() if "rounded twice" in line] == ["    > Refunds are rounded twice"]


@pytest.mark.slow
def test_a_chat_gets_an_issue_once_and_keeps_it_to_close(stack, world, repository, trussctl):
    number = repository.open_issue("Refunds are rounded twice", "See `total`.")
    url = f"{world.url}/{repository.path.upper()}/issues/{number}#issuecomment-1"
    trussctl("run", "-H", "fake", "-w", "--issue", url, "--issue", f"#{number}")

    chat, work = latest(stack)
    assert (chat.title, work.branch) == ("Refunds are rounded twice", "truss/refunds-are-rounded-twice")
    assert [each.number for each in chat.issues] == [each.number for each in work.issues] == [number]
    ((name, text),) = attached(stack, chat).items()
    assert name == f"issue-{number}.md" and "> See `total`." in text


@pytest.mark.slow
def test_a_fork_and_a_rewound_chat_keep_only_the_issues_of_their_own_prompts(stack, repository, project):
    early, late = repository.open_issue("Early", "One."), repository.open_issue("Late", "Two.")
    api = stack.api
    chat = api.CreateSession(harness="fake", folder=str(project.root)).session
    for number in (early, late):
        api.wait_turn(api.SendPrompt(session_id=chat.id, text="See this", tickets=[str(number)]).turn)

    fork = api.ForkSession(session_id=chat.id, at_turn=1, same_folder=True).session
    api.RewindSession(session_id=chat.id, point={"number": 2})

    for each in (fork, api.GetSession(session_id=chat.id).session):
        assert [issue.number for issue in each.issues] == [early]


@pytest.mark.slow
def test_tickets_are_found_by_words_and_by_the_start_of_a_number(stack, world, repository, project):
    for number in range(1, 12):
        repository.open_issue("Rounding" if number == 5 else f"Other {number}", "Its text.")
    pull, _ = propose(repository, {"a": "a"}, by=TEAMMATE)

    def find(query, **fields):
        tickets = stack.api.FindTickets(folder=project.root, query=query, **fields).tickets
        assert not any(each.opening.text for each in tickets)
        return [each.number for each in tickets]

    assert find("rounding") == [5] and find("404") == []
    assert find("#1")[0] == 1 and sorted(find("1")) == [1, 10, 11, pull]
    assert sorted(find("1", kind=TICKET_KIND_ISSUE)) == [1, 10, 11] and find("", kind=TICKET_KIND_PULL) == [pull]
    assert find(f"{world.url}/{repository.path}/pulls/{pull}/files") == [pull]

    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", repository.fork().url)
    project.git("switch", "--quiet", "--create", "topic")
    assert find("rounding") == [5]
    assert stack.api.GetTicket(folder=project.root, reference="5").ticket.label == f"{repository.path}#5"


@pytest.mark.slow
def test_a_wrong_ticket_is_refused_and_makes_nothing(stack, world, repository, project, trussctl, tmp_path):
    number = repository.open_issue("An issue")
    closed, _ = propose(repository, {"a": "a"}, by=TEAMMATE)
    repository.close(closed)
    before = stack.api.ListSessions().sessions, stack.api.ListTasks().tasks, project.git("for-each-ref")
    plain = Checkout(tmp_path / "plain").init({"a": "a"})
    for args, words in (
        (("task", "add", "--issue", 404), "has no issue 404"),
        (("task", "add", "--issue", "soon"), "Give its number or its URL"),
        (("task", "add", "--issue", f"{world.url}/team/other/issues/1"), "another repository"),
        (("task", "add", "--issue", 1, "-C", plain.root), "trussctl forge add"),
        (("run", "-H", "fake", "-w", "--issue", 404), "has no issue 404"),
        (("run", "-H", "fake", "--from", f"#{number}", "Go"), "is an issue"),
        (("run", "-H", "fake", "--from", closed, "Go"), "is closed"),
    ):
        done = trussctl(*args, check=False)
        assert done.returncode == 1 and words in done.stderr, args
    agent = stack.connect(stack.api.CreateToken(name="outside", role=ROLE_AGENT).secret)
    with refused(Reason.FORBIDDEN):
        agent.CreateTask(draft={"folder": project.root, "ticket": str(number)})
    after = stack.api.ListSessions().sessions, stack.api.ListTasks().tasks, project.git("for-each-ref")
    assert [len(each) for each in after] == [len(each) for each in before]


@pytest.mark.slow
@pytest.mark.parametrize("author", [ME, STRANGER])
def test_only_your_own_pull_request_has_a_say_and_gets_your_files(stack, repository, project, trussctl, author):
    own = author == ME
    number, commit = propose(
        repository, SETTINGS, by=author, branch="feature" if own else "origin/main", forked=not own
    )
    project.write({"key.local": "secret"})
    stack.link("direnv", pinned.program("direnv") if "direnv" in pinned.PINS else pinned.tool("direnv"))
    subprocess.run([stack.bin / "direnv", "allow"], cwd=project.path, env=stack.env, check=True)
    in_checkout = stack.api.CreateSession(harness="fake", folder=project.root).session
    stack.api.TrustProject(project_id=in_checkout.project_id, trust=TRUST_TRUSTED)

    trussctl(
        "run", "-H", "wary", "--from", number, doing('echo "$TRUSTED $FLAVOUR" > seen.local', "echo new > work.txt")
    )
    chat, work = latest(stack)
    folder = Checkout(Path(work.folder))
    assert (work.foreign, work.pull.number, work.target) == (not own, number, "main")
    assert work.branch == ("feature" if own else f"truss/pr-{number}-round-refunds")
    assert folder.git("rev-parse", "HEAD") == commit
    assert "> Please look." in attached(stack, chat)[f"pull-request-{number}.md"]
    assert chat.sandbox == (SANDBOX_LEVEL_FILES if own else SANDBOX_LEVEL_NETWORK)
    assert (folder / "seen.local").read_text() == ("yes mint\n" if own else "no \n")
    assert ("Their practices" in stack.api.GetPractices(session_id=chat.id).briefing.text) == own

    trussctl("worktree", "check", work.id)
    assert list(latest(stack)[1].verification.checks) == ["test -f README.md"]
    made = {path.name for path in folder.path.glob("*.local")}
    assert made == ({"seen.local", "key.local", "hooked.local"} if own else {"seen.local"})

    if not own:
        with refused(Reason.MOVE_REFUSED):
            stack.api.TryWork(worktree_id=work.id)

    branches = project.git("branch")
    assert "already" in trussctl("run", "-H", "fake", "--from", work.pull.url, "Again", check=False).stderr
    assert project.git("branch") == branches and "fetching" not in project.git("for-each-ref")

    repository.close(number)
    stack.api.RefreshPull(worktree_id=work.id)
    stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text="Go on").turn)
    second = stack.api.CreateSession(harness="fake", worktree={"worktree_id": work.id}).session
    assert (second.chosen_sandbox == SANDBOX_LEVEL_NETWORK) == (not own)

    fork = stack.api.ForkSession(session_id=chat.id, at_turn=1).session
    stack.api.wait_turn(stack.api.SendPrompt(session_id=fork.id, text="Another way").turn)
    assert fork.worktree_id != work.id and fork.sandbox == chat.sandbox
    assert stack.api.GetWork(worktree_id=fork.worktree_id).work.foreign == (not own)
    assert Path(fork.folder, "work.txt").exists() and Path(fork.folder, "key.local").exists() == own


@pytest.mark.slow
def test_a_card_finishes_a_teammates_pull_request_and_pushes_to_its_branch(stack, repository, project, trussctl):
    number, commit = propose(repository, {"half.txt": "half\n"}, by=TEAMMATE)
    project.git("branch", "feature", project.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Mine"))
    mine = project.git("rev-parse", "feature")

    task_id = trussctl("task", "add", "--issue", number, "--prompt", doing("echo rest > rest.txt")).stdout.strip()
    with refused(Reason.UNSUPPORTED):
        stack.api.DispatchTask(task_id=task_id, harness="fake", workspace=WORKSPACE_CHECKOUT)
    with refused(Reason.MOVE_REFUSED):
        stack.api.RaceTask(task_id=task_id, attempts=[{"harness": "fake"}] * 2)
    stack.api.DispatchTask(task_id=task_id, harness="fake")
    wait_for(lambda: stack.api.GetTask(task_id=task_id).task.state == TASK_STATE_REVIEW, "its review")
    trussctl("worktree", "push", task_id)

    work = stack.api.GetWork(worktree_id=task_id).work
    assert repository.tip("feature") == work.verification.commit
    assert project.git("rev-parse", f"{work.verification.commit}^") == commit
    assert project.git("rev-parse", "feature") == mine and len(repository.pulls()) == 1


@pytest.mark.slow
def test_a_branch_that_is_named_by_a_number_is_still_a_start_point(stack, project):
    project.git("branch", "1234", tip := project.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Mine"))
    choice = {"start_point": "1234", "prompt": "Go on"}
    chat = stack.api.CreateSession(harness="fake", folder=project.root, worktree=choice).session
    assert stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text="Hi").turn).state == TURN_STATE_COMPLETED
    assert project.git("rev-parse", latest(stack)[1].branch) == tip


@pytest.mark.slow
def test_a_forge_is_named_and_forgotten_and_doctor_says_who_you_are(stack, world, repository, project, trussctl):
    def findings():
        rows = map(json.loads, trussctl("doctor", "--json", check=False).stdout.splitlines())
        return [(row["result"], row["detail"]) for row in rows if row["check"] in ("127.0.0.1", "GitHub", "GitLab")]

    assert findings() == [("ok", f"{ME} at {world.url}, from ${TOKEN_VARIABLE}")]
    assert trussctl("forge", "list", "-q").stdout.split()[::4] == ["https://github.com", world.url]

    trussctl("forge", "add", f"{world.url}/api/v1/", "--token-env", "UNSET_KEY")
    ((result, detail),) = findings()
    assert result == "warn" and "UNSET_KEY" in detail

    trussctl("forge", "remove", world.url)
    with refused(Reason.NO_FORGE):
        stack.api.FindTickets(folder=project.root)
    assert "what kind" in trussctl("forge", "add", world.url, check=False).stderr
    trussctl("forge", "add", world.url, "--kind", "gitea", "--token-env", TOKEN_VARIABLE)
    assert not stack.api.FindTickets(folder=project.root).tickets


@pytest.mark.slow
def test_the_reviewer_of_a_strangers_pull_request_gets_no_environment(stack, repository, project, trussctl):
    number, _ = propose(repository, {"theirs.txt": "theirs"}, by=STRANGER, forked=True)
    stack.link("direnv", pinned.tool("direnv"))
    subprocess.run([stack.bin / "direnv", "allow"], cwd=project.path, env=stack.env, check=True)
    trussctl("run", "-H", "fake", "--from", number, "Look")
    _, work = latest(stack)
    stack.api.AskForOpinion(worktree_id=work.id, harness=install_reviewer(stack.api, {"run": 'test -z "$FLAVOUR"'}))
    opinion = opinion_ends(stack.api, work.id)
    assert opinion.summary, opinion.failure
