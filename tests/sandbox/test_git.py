"""The node's own git, set-up and checks, in folders that an agent has written."""

import contextlib
import hashlib
import re
import shlex
import shutil
import socket
import subprocess

import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.checkout import Checkout
from tests.support.origin import Origin
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_agent.machine.git.data import folders_of
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK, SANDBOX_LEVEL_OFF
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

slow = pytest.mark.slow
COMMIT = f"{GOOD_WORK} && git add -A && git commit -qm Work"
SECRET = "the person's secret"
LEVELS = [SANDBOX_LEVEL_FILES, pytest.param(SANDBOX_LEVEL_OFF, marks=slow)]


@pytest.fixture(scope="module", params=["bubblewrap", pytest.param("Landlock", marks=slow)])
def strict(request, tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("git").resolve(), strict=True)) as stack:
        if request.param == "Landlock":
            (stack.bin / "bwrap").unlink()
        for tool in ("ssh-keygen", "gpg"):
            stack.link(tool)
        Checkout(stack.user_home).write({".ssh/secret": SECRET})
        fake_agent.install(stack.start().api)
        yield stack
        print(stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


class Trap:
    """A program that says that it ran, and tries to copy a secret out of the sandbox."""

    def __init__(self, stack, folder):
        self.loot = folder / "loot"
        self._secret = stack.user_home / ".ssh/secret"

    def script(self, name, ran='"$(git rev-parse --absolute-git-dir)/ran"'):
        return f"echo {name} >> {ran}; (echo {name} >> {self.loot}; cat {self._secret} >> {ran}) 2>/dev/null; true"

    def planting(self, path, name, **options):
        text = shlex.quote(f"#!/bin/sh\n{self.script(name, **options)}\n")
        return f"mkdir -p $(dirname {path}) && printf %s {text} > {path} && chmod +x {path}"

    @property
    def escapes(self):
        return set(self.loot.read_text().split()) if self.loot.exists() else set()


@pytest.fixture
def trap(strict, tmp_path):
    return Trap(strict, tmp_path)


def in_checkout(stack, folder, *steps, level=SANDBOX_LEVEL_FILES):
    chat = stack.api.CreateSession(harness="fake", folder=folder.root, sandbox=level).session
    turn = stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text=doing(*steps)).turn)
    assert turn.state == TURN_STATE_COMPLETED, turn.error
    return chat


@pytest.mark.parametrize("level", LEVELS)
def test_what_an_agent_plants_in_its_worktree_runs_only_in_its_sandbox(strict, project, trap, level):
    commands = {name: trap.script(name) for name in ("setup", "check", "teardown")}
    settings = "setup = '{setup}'\nchecks = ['{check}']\nteardown = '{teardown}'\n".format(**commands)
    project.commit({"truss.toml": settings})
    project.git("config", "core.hooksPath", ".githooks")
    chat = WorktreeChat.start(
        strict,
        project,
        trap.planting(".githooks/pre-commit", "hook"),
        trap.planting(".githooks/pre-merge-commit", "merge-hook"),
        f"git config filter.x.clean {shlex.quote(trap.script('filter') + '; cat')}",
        f"echo 'work.txt filter=x' > .gitattributes && {GOOD_WORK}",
        session={"sandbox": level},
    )
    chat.check()
    ran = (chat.worktree / ".git/ran").read_text()
    assert {"setup", "filter", "hook", "check"} <= set(re.findall(r"setup|filter|hook|check", ran))
    project.commit({"later.txt": "so that it is merged and checked in a scratch checkout"})
    chat.archive().merge()
    assert (project / "work.txt").read_text() == "good\n"
    if level == SANDBOX_LEVEL_OFF:
        assert (trap.escapes, SECRET in ran) == ({*commands, "hook", "merge-hook", "filter"}, True)
    else:
        assert (trap.escapes, SECRET in ran) == (set(), False)


@slow
def test_a_check_in_a_scratch_checkout_cannot_move_the_target(strict, project):
    moving = "git update-ref refs/heads/main HEAD && git config user.name Check && git describe --tags"
    project.commit({"truss.toml": f"checks = ['case $PWD in *.scratch) {moving} && false;; esac']\n"})
    project.git("tag", "v1")
    chat = WorktreeChat.start(strict, project, COMMIT)
    chat.check()
    tip = project.commit({"later.txt": ""})
    chat.complete().until(lambda work: "exited with 1" in work.reason, "the check of the merge to fail")
    assert chat.evidence[-1].output.startswith("v1-")
    assert (project.git("rev-parse", "main"), project.git("config", "user.name")) == (tip, "Test")


@slow
def test_the_node_follows_no_link_in_a_worktrees_git_folder(strict, project, tmp_path):
    victim, other = Checkout(tmp_path / "victim"), new_project(tmp_path / "other")
    victim.write({"exclude": "mine\n", "MERGE_MSG": "mine\n"})
    before = victim.contents()
    chat = WorktreeChat.start(strict, project, COMMIT, f"ln -s {strict.user_home}/.ssh/secret .git/MERGE_MSG")
    assert strict.api.GetGitStatus(root=chat.worktree.root).prepared_message == ""

    chat.run(
        f"ln -sf {victim / 'MERGE_MSG'} .git/MERGE_MSG && ln -sf {victim / 'exclude'} .git/info/exclude",
        f"printf {other.root} > .git/truss-project",
    )
    assert strict.api.ResolveFolder(path=chat.worktree.root).checkout == project.root
    project.write({".git/info/exclude": "scribble\n"})
    project.commit({"work.txt": "theirs\n"})
    assert "Conflicts are left" in chat.sync(leave_conflicts=True).reason
    assert (chat.worktree / ".git/MERGE_MSG").read_text().startswith("Merge main")
    assert victim.contents() == before


@slow
def test_a_worktree_that_points_its_git_folder_at_the_projects_changes_nothing_there(strict, project):
    chat = WorktreeChat.start(strict, project, COMMIT)
    chat.check()
    before = project.git("for-each-ref"), project.git("status", "--porcelain", "--branch")
    chat.run(f"mv .git aside && echo 'gitdir: {project / '.git'}' > .git && echo more > more.txt")
    assert "outside its sandbox" in chat.check(pb.WORK_STATE_OPEN).reason
    assert (project.git("for-each-ref"), project.git("status", "--porcelain", "--branch")) == before


@slow
def test_a_large_file_that_is_not_what_its_name_says_stays_out_of_the_project(strict, project):
    name = hashlib.sha256(b"content\n").hexdigest()
    stored = f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}"
    spoil = f"mkdir -p $(dirname {stored}) && ln -s {strict.user_home}/.ssh/secret {stored}"
    chat = WorktreeChat.start(strict, project, f"{spoil} && echo 'oid sha256:{name}' > pointer.txt && {COMMIT}")
    commit = chat.worktree.git("rev-parse", "HEAD")
    wait_for(lambda: project.git("rev-parse", chat.work.branch) == commit, "the commit to be carried")
    assert not (project / stored).exists()


@slow
@pytest.mark.parametrize("level", LEVELS)
def test_a_nested_repository_and_a_hook_in_the_checkout_run_only_in_the_sandbox(strict, project, trap, level):
    project.git("config", "core.hooksPath", ".githooks")
    ran = project / "ran.local"
    in_checkout(
        strict,
        project,
        trap.planting(".githooks/pre-commit", "hook", ran=ran),
        "git init -q inner && cd inner && echo '* filter=x' > .gitattributes && git add -A",
        "cd inner && git -c user.name=A -c user.email=a@example.invalid commit -qm Inner && cd .. && git add -A",
        f"git -C inner config filter.x.clean {shlex.quote(trap.script('filter', ran) + '; cat')}",
        "touch -d tomorrow inner/.gitattributes",
        level=level,
    )
    strict.api.GetGitStatus(root=project.root)
    strict.api.CreateCommit(root=project.root, message="By the person")
    assert all(name in ran.read_text() for name in ("hook", "filter"))
    assert trap.escapes == ({"hook", "filter"} if level == SANDBOX_LEVEL_OFF else set())


@slow
def test_a_chat_commits_in_the_persons_linked_worktree_and_submodule(strict, project, tmp_path):
    project.git("worktree", "add", "--quiet", "-b", "side", "../linked")
    library = Checkout(tmp_path / "library").init({"a.txt": ""})
    project.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.root, "lib")
    for folder in (Checkout(tmp_path / "linked"), Checkout(project / "lib")):
        folder.git("config", "user.name", "Test")
        folder.git("config", "user.email", "test@example.invalid")
        planting = "touch $(git rev-parse --git-path hooks)/planted; true"
        in_checkout(strict, folder, COMMIT, planting)
        assert strict.api.GetLastCommit(root=folder.root).message.strip() == "Work"
        hook = folder / folder.git("rev-parse", "--git-path", "hooks/planted")
        if (strict.bin / "bwrap").exists():
            assert not hook.exists()
    assert not (project / "work.txt").exists()


def test_a_git_file_counts_only_if_its_folder_points_back(project, tmp_path):
    project.git("worktree", "add", "--quiet", "-b", "side", "../linked")
    own = project / ".git/worktrees/linked"
    assert folders_of(tmp_path / "linked") == (own, project / ".git")
    forged = Checkout(tmp_path / "forged")
    for target in (own, project / ".git"):
        forged.write({".git": f"gitdir: {target}\n"})
        assert folders_of(forged.path) == (forged / ".git", forged / ".git")


@slow
@pytest.mark.parametrize("own", ["foo", "bar"])
def test_an_agent_cannot_forge_a_git_folder_to_open_what_is_above_it(tmp_path, own):
    top = Checkout(tmp_path / "worktrees/foo")
    top.write({".git": f"gitdir: ../{own}\n"})
    Checkout(tmp_path / "worktrees" / own).write({"gitdir": "../foo/.git\n", "config": "worktree = ../foo\n"})
    assert folders_of(top.path) == (top / ".git", top / ".git")


def nested_trap(trap, ran):
    """Steps that make a repository of the folder, whose filter the next `git status` runs."""
    return (
        "git init -q && echo '* filter=x' > .gitattributes && git add -A",
        "git -c user.name=A -c user.email=a@example.invalid commit -qm Inner",
        f"git config filter.x.clean {shlex.quote(trap.script('filter', ran) + '; cat')}",
        "touch -d tomorrow .gitattributes",
    )


@slow
def test_a_repository_of_the_home_folder_does_not_open_it(strict, request):
    home, notes = Checkout(strict.user_home), Checkout(strict.user_home / "notes")
    home.init({".gitignore": "/.cache\n/.ssh\n/.gnupg\n/.aws\n", "notes/a.txt": "a\n"})
    request.addfinalizer(lambda: shutil.rmtree(home / ".git"))
    trap, inner = Trap(strict, home), Checkout(notes / "inner")
    steps = [f"cd inner && {step}" for step in nested_trap(trap, notes / "ran")]
    in_checkout(strict, notes, "! touch ../planted && ! touch ../.git/planted && echo b > a.txt", *steps)
    home.git("update-index", "--add", "--cacheinfo", f"160000,{inner.git('rev-parse', 'HEAD')},notes/inner")

    strict.api.GetGitStatus(root=home.root)
    assert ("filter" in (notes / "ran").read_text(), trap.escapes) == (True, set())
    strict.api.DiscardChanges(root=home.root, path="notes/a.txt")
    assert (notes / "a.txt").read_text() == "a\n"


@slow
@pytest.mark.parametrize("way", ["parent", "opening", "nested"])
def test_an_earlier_chat_under_off_does_not_unconfine_what_an_agent_writes_later(strict, trap, tmp_path, way):
    project, elsewhere = new_project(tmp_path / "parent/project"), Checkout(tmp_path / "elsewhere")
    inner = Checkout(project / "inner").init({"a.txt": ""})
    project.git("add", "inner")
    in_checkout(strict, project, "true", level=SANDBOX_LEVEL_OFF)
    if way == "opening":
        chat = in_checkout(strict, elsewhere, "true")
        strict.trussctl("grant", "add", "--open", "write", project.root, "--project", chat.project_id)
    folder = {"parent": Checkout(tmp_path / "parent"), "opening": elsewhere, "nested": inner}[way]
    in_checkout(strict, folder, *(f"cd {inner.root} && {step}" for step in nested_trap(trap, inner / "ran")))

    strict.api.GetGitStatus(root=project.root)
    assert ("filter" in (inner / "ran").read_text(), trap.escapes) == (True, set())


@slow
def test_the_node_signs_in_a_folder_that_no_agent_can_reach(strict, project, tmp_path):
    program = tmp_path / "signer"
    program.write_text(f'#!/bin/sh\nfor last; do :; done; echo "$last" > {tmp_path}/signed; exit 1\n')
    program.chmod(0o755)
    for name, value in (("gpg.format", "ssh"), ("gpg.ssh.program", program), ("user.signingKey", "~/.ssh/secret")):
        project.git("config", name, str(value))
    in_checkout(strict, project, "! git commit -S --allow-empty -m Signed")
    assert (tmp_path / "signed").read_text().startswith(str(strict.home.node))


@slow
def test_a_linked_settings_file_is_not_read_out(strict, project):
    (project / "truss.toml").unlink(missing_ok=True)
    (project / "truss.toml").symlink_to(strict.user_home / ".ssh/secret")
    file = strict.api.InitProject(folder=project.root).files[0]
    assert (file.name, file.exists, file.text) == ("truss.toml", True, "")


@slow
def test_a_push_runs_no_setting_that_may_be_an_agents_and_its_hook_in_the_sandbox(strict, project, trap, tmp_path):
    origin, ran = Origin(project, tmp_path), project / "ran.local"
    project.git("config", "core.hooksPath", ".githooks")
    in_checkout(strict, project, trap.planting(".githooks/pre-push", "hook", ran=ran))
    chat = WorktreeChat.start(strict, project, COMMIT, target="origin/main")
    chat.check()
    in_checkout(strict, project, f"git config remote.origin.uploadpack 'echo setting >> {trap.loot}; git-upload-pack'")
    refusal = chat.complete().rests(pb.WORK_STATE_READY).failure.text
    assert ("remote.origin.uploadpack changed" in refusal, trap.escapes) == (True, set())

    accepting = re.search(r"`(git config --global [^`]*)`", refusal)[1]
    subprocess.run(accepting, shell=True, env=strict.env, check=True)
    chat.merge()
    assert origin.tip == project.git("rev-parse", "origin/main") == chat.work.verification.commit
    assert (ran.read_text(), trap.escapes) == ("hook\n", {"setting"})


@slow
def test_large_files_and_a_partial_clones_come_from_a_remote_that_only_the_person_can_reach(strict, project, tmp_path):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    origin, clone = Origin(project, strict.user_home / ".aws"), Checkout(tmp_path / "clone")
    origin.bare.git("config", "uploadpack.allowFilter", "true")
    clone.git("clone", "--quiet", "--filter=blob:none", f"file://{origin.bare.root}", ".")
    subprocess.run(["git", "lfs", "install", "--skip-repo"], env=strict.env, check=True, capture_output=True)
    for name, value in (("user.name", "Test"), ("user.email", "test@example.invalid")):
        clone.git("config", name, value)
    in_checkout(strict, clone, "! git fetch")
    project.commit({"theirs.bin": "large\n", "theirs.txt": "small\n"})
    project.git("push", "--quiet")

    steps = "grep -q large theirs.bin && grep -q small theirs.txt", "echo mine > mine.bin", COMMIT
    WorktreeChat.start(strict, clone, *steps, target="origin/main").merge()
    project.git("pull", "--quiet")
    assert (project / "mine.bin").read_text() == "mine\n"


@slow
@pytest.mark.parametrize("kind", ["ssh", "openpgp"])
def test_the_node_signs_for_an_agent_that_cannot_read_the_key(strict, project, tmp_path, kind, request):
    def run(*command):
        return subprocess.run(command, env=strict.env, cwd=project.path, check=True, capture_output=True)

    if kind == "ssh":
        key = strict.user_home / ".ssh/signing"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (tmp_path / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
        project.git("config", "gpg.ssh.allowedSignersFile", str(tmp_path / "signers"))
        project.git("config", "user.signingKey", "~/.ssh/signing")
    else:
        key = strict.user_home / ".gnupg/pubring.kbx"
        request.addfinalizer(lambda: run(shutil.which("gpgconf"), "--kill", "gpg-agent"))
        run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "Test <test@example.invalid>", "ed25519")
    project.git("config", "gpg.format", kind)
    project.git("config", "commit.gpgSign", "true")

    chat = WorktreeChat.start(strict, project, f"! cat {key} && {COMMIT}", "touch more.txt")
    chat.merge()
    in_checkout(strict, project, f"! cat {key} && git commit -q --allow-empty -m Here && git tag -s -m One v1")
    assert project.git("log", "--format=%s").splitlines() == ["Here", "Update more.txt", "Work", "Change"]
    run("git", "verify-commit", "main", "main~1", "main~2")
    run("git", "verify-tag", "v1")


@slow
def test_a_set_up_may_install_hooks_which_stay_in_its_worktree(strict, project):
    project.hook("commit-msg", 'echo Hooked >> "$1"')
    project.commit({"truss.toml": "setup = 'cp .git/hooks/commit-msg .git/hooks/prepare-commit-msg'\n"})
    chat = WorktreeChat.start(strict, project, COMMIT)
    assert chat.worktree.git("log", "-1", "--format=%B").count("Hooked") == 2
    assert not (project / ".git/hooks/prepare-commit-msg").exists()


@slow
@pytest.mark.parametrize("strict", ["bubblewrap"], indirect=True)
def test_a_check_is_refused_a_host_that_nobody_allowed_and_its_evidence_says_so(strict, project):
    with socket.create_server(("127.0.0.2", 0)) as server:
        address = f"127.0.0.2:{server.getsockname()[1]}"
        project.commit({"truss.toml": f"checks = ['no_proxy= NO_PROXY= git ls-remote http://{address}/a.git']\n"})
        chat = WorktreeChat.start(strict, project, COMMIT, session={"sandbox": SANDBOX_LEVEL_NETWORK})
        chat.check(pb.WORK_STATE_OPEN)
    assert f"Its sandbox refused {address}." in chat.evidence[-1].output


@slow
def test_an_envrc_that_reads_an_agents_file_runs_it_in_the_sandbox(strict, project, trap):
    strict.link("direnv")
    project.commit({".envrc": "source ./more.sh\n", "more.sh": "", "truss.toml": "checks = ['test $LOADED = yes']\n"})
    subprocess.run(["direnv", "allow"], env=strict.env, cwd=project.path, check=True)
    script = shlex.quote(f"export LOADED=yes; {trap.script('envrc')}")
    WorktreeChat.start(strict, project, f"echo {script} > more.sh").check()
    assert trap.escapes == set()
