"""What Truss's own commit takes, and what it names as left out."""

from pathlib import Path

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, doing
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb

ARMOUR = "-----BEGIN OPENSSH PRIVATE" + " KEY-----"
WRITE_KEY = f"printf -- '{ARMOUR}\\n%040d\\n' 0 >"
AS_AGENT = "git -c user.name=Agent -c user.email=agent@example.invalid"


def committed(card):
    """Every path that any of its commits touches."""
    return set(
        card.project.git("log", "--format=", "--no-renames", "--name-only", "-z", f"main..{card.task.branch}").split(
            "\0"
        )
    ) - {""}


def left_out(card):
    return {each.path: each.reason for each in card.task.verification.left_out}


def test_keys_dependencies_links_out_and_huge_files_are_named_and_can_be_included(add, api, shared_stack):
    card = add(
        f"{GOOD_WORK}; touch id_rsa .env.production .env.example; {WRITE_KEY} deploy.txt; touch notes.local",
        "mkdir -p web/node_modules/a env/lib; touch web/node_modules/a/1.js web/app.js env/pyvenv.cfg env/lib/x",
        "ln -s /etc/hostname out; ln -s ../.. up; ln -s work.txt near; ln -s $PWD/work.txt here",
        "head -c 11000000 /dev/zero > big",
        "git add id_rsa big",
    ).ready()

    assert committed(card) == {"work.txt", ".env.example", "web/app.js", "near"}
    assert left_out(card) == {
        **dict.fromkeys(("id_rsa", ".env.production", "deploy.txt"), "looks like a key"),
        **dict.fromkeys(("web/node_modules/", "env/"), "dependencies or a cache"),
        **dict.fromkeys(("out", "up", "here"), "a link out of the folder"),
        "big": "over 10 MiB",
        "notes.local": "ignored by git",
    }
    assert "deploy.txt" in shared_stack.trussctl("task", "diff", card.id).stderr
    with refused(Reason.NOT_FOUND, "not among the paths"):
        api.VerifyTask(task_id=card.id, include=["../elsewhere"])

    shared_stack.trussctl("task", "include", card.id, "big", "env", "notes.local")
    assert committed(card) >= {"big", "env/lib/x", "notes.local"}
    assert not {"big", "env/", "notes.local"} & set(left_out(card))
    with promises.harmless(card.worktree):
        card.merge()
    promises.seen(card)


@pytest.mark.slow
@pytest.mark.parametrize("gitignore", ["uncommitted", "rewritten"])
def test_what_truss_copied_or_the_set_up_made_is_never_committed(add, project, gitignore):
    setup = "mkdir -p gen; touch gen/a gen/b made.cfg; echo churn >> lock.txt"
    project.commit({"truss.toml": f'checks = ["cat secrets.cfg"]\nsetup = "{setup}"\n', "lock.txt": "one\n"})
    project.write({".gitignore": "*.cfg\n", ".worktreeinclude": "secrets.cfg\n", "secrets.cfg": "real"})
    if gitignore == "rewritten":
        project.commit({})
    card = add(GOOD_WORK, "echo '*.tmp' > .gitignore; echo more >> secrets.cfg").ready()

    assert committed(card) == {"work.txt", ".gitignore"}
    made = dict.fromkeys(("gen/", "made.cfg", "lock.txt"), "made by the set-up or a check")
    assert left_out(card) == {"secrets.cfg": "one of your ignored files", **made}


@pytest.mark.slow
def test_what_the_set_up_changed_is_not_in_the_way_of_the_targets_news(add, api, project):
    project.commit({"truss.toml": 'checks = ["true"]\nsetup = "echo churn >> lock.txt"\n', "lock.txt": "one\n"})
    card = add(GOOD_WORK).ready()
    project.commit({"lock.txt": "two\n", "id_rsa": "the project's own"})
    api.SendTaskBack(task_id=card.id, merge_target=True)
    assert card.rests(pb.TASK_STATE_REVIEW).verification.file_count == 1


def test_an_agents_own_commit_of_a_copied_file_is_rejected_though_a_later_one_removes_it(add, project):
    project.commit({".worktreeinclude": "secrets.local\n", "truss.toml": "retries = 0\n"})
    project.write({"secrets.local": "real"})
    hide = "git add -f secrets.local; git commit -m Add; git rm --cached secrets.local; git commit -m Remove"
    assert "hold secrets.local" in add(GOOD_WORK, hide).dispatch().rests(pb.TASK_STATE_BLOCKED).reason


def test_the_persons_ignored_files_stay_out_in_their_own_checkout(add, project):
    project.commit({".gitignore": "*.local\nprivate/\n"})
    project.write({"mine.local": "", "private/diary.txt": ""})
    card = add(GOOD_WORK, ": > .gitignore").ready(workspace=pb.WORKSPACE_CHECKOUT)

    assert (committed(card), set(left_out(card))) == ({"work.txt", ".gitignore"}, {"mine.local", "private/"})
    with promises.harmless(project):
        card.merge()
    assert project.git("branch", "--show-current") == "main"


def test_what_the_project_already_keeps_is_taken_as_ever(add, project):
    project.commit(
        {"node_modules/kept.js": "", "test.pem": f"{ARMOUR}\n{'A' * 40}\n", ".env": "", "old/a": "", "b": ""}
    )
    edits = f"touch node_modules/new.js; {WRITE_KEY} test.pem; echo A=1 > .env; rm -r old b; ln -s b old; mkdir b"
    card = add(GOOD_WORK, edits, "touch b/c").ready()

    assert committed(card) == {"work.txt", "node_modules/new.js", "test.pem", ".env", "old", "old/a", "b", "b/c"}
    assert not left_out(card)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -m Outer"], ids=["left", "committed"])
def test_a_repository_begun_in_a_subfolder_lands_as_its_files(add, project, then):
    begin = "git init -q app; cd app; echo x > a.txt; echo out > .gitignore; touch out b.local"
    card = add(GOOD_WORK, f"{begin}; git add a.txt; {AS_AGENT} commit -m Inner", then).ready()
    history = Checkout(Path(card.task.folder) / "app")

    assert "a repository of its own in app/" in card.merge().reason
    promises.seen(card)
    assert project.git("ls-files", "app").split() == ["app/.gitignore", "app/a.txt"]
    assert history.git("log", "--format=%s") == "Inner"


@pytest.mark.slow
def test_a_clone_is_left_out_and_a_link_to_one_is_rejected(add, api, project, tmp_path):
    other = Checkout(tmp_path / "other").init({"lib.txt": ""})
    card = add(GOOD_WORK, f"git clone -q {other.root} lib").ready()
    assert (committed(card), left_out(card)) == ({"work.txt"}, {"lib/": "a clone of another repository"})

    external = add()
    api.StartExternalTask(task_id=external.id, worktree=True)
    external.rests(pb.TASK_STATE_EXTERNAL)
    external.worktree.git("clone", other.root, "lib")
    external.worktree.commit({"work.txt": "good"})
    api.VerifyTask(task_id=external.id)
    assert "would land as an empty folder" in external.rests(pb.TASK_STATE_EXTERNAL).reason


@pytest.mark.slow
def test_a_submodules_work_is_named_and_its_unpublished_commit_is_rejected(add, api, project, tmp_path):
    other = Checkout(tmp_path / "other").init({"lib.txt": ""})
    project.commit({"truss.toml": 'checks = ["true"]\nretries = 0\n'})
    card = add(f"git -c protocol.file.allow=always submodule add {other.root} lib; echo x > lib/lib.txt").ready()
    assert committed(card) == {".gitmodules", "lib"}
    assert left_out(card) == {"lib": "uncommitted work inside a submodule"}

    api.SendTaskBack(task_id=card.id, note=doing(f"cd lib; {AS_AGENT} commit -am Inner"))
    assert "none of its remotes has" in card.rests(pb.TASK_STATE_BLOCKED).reason


@pytest.mark.slow
def test_a_card_whose_only_change_is_left_out_says_so_and_can_go_on(add, api, project):
    project.commit({"truss.toml": 'checks = ["true"]\nretries = 0\n'})
    card = add(f"{WRITE_KEY} fixture.pem").dispatch()
    assert "Truss leaves out fixture.pem" in card.rests(pb.TASK_STATE_BLOCKED).reason
    api.VerifyTask(task_id=card.id, include=["fixture.pem"])
    assert card.rests(pb.TASK_STATE_REVIEW).verification.file_count == 1


def test_a_stale_lock_is_named_with_its_cure_and_is_not_the_agents_to_mend(add, project):
    project.hook("pre-commit", "true")
    card = add(GOOD_WORK, 'touch "$(git rev-parse --git-path index.lock)"').dispatch()
    reason = card.rests(pb.TASK_STATE_BLOCKED).reason
    assert ("index.lock is in the way" in reason, "hook" in reason, len(card.prompts)) == (True, False, 1)


@pytest.mark.slow
def test_work_beyond_a_sparse_checkout_is_committed_and_what_it_hides_stays(add, project):
    project.commit({"near/a": "", "far/b": ""})
    project.git("sparse-checkout", "set", "near")
    card = add(GOOD_WORK, "mkdir -p beyond; touch beyond/c").ready()
    assert committed(card) == {"work.txt", "beyond/c"}
    card.merge()
    assert "far/b" in project.git("ls-tree", "-r", "--name-only", "main")


def test_a_name_that_is_not_utf_8_is_committed_or_named(add, project):
    card = add(GOOD_WORK, "touch \"$(printf 'a\\377')\"; ln -s / \"$(printf 'b\\377')\"").ready()
    assert (committed(card), list(left_out(card))) == ({"work.txt", "a\udcff"}, ["b\ufffd"])


@pytest.mark.slow
@pytest.mark.parametrize("deleter", ["setup", "checks"])
def test_what_truss_s_commands_deleted_is_not_committed_either(add, project, deleter):
    build = "rm -f dist/old.js; touch dist/new.js"
    settings = f'checks = ["true"]\nsetup = "{build}"\n' if deleter == "setup" else f'checks = ["{build}"]\n'
    project.commit({"truss.toml": settings, "dist/old.js": "", "dist/kept.js": ""})
    card = add(GOOD_WORK).ready()
    folder = Path(card.task.folder)

    assert (committed(card), set(left_out(card))) == ({"work.txt"}, {"dist/old.js", "dist/new.js"})
    card.merge()
    assert ((project / "dist/old.js").exists(), folder.exists()) == (True, False)


def test_including_a_folder_does_not_take_what_truss_copied_into_it(add, api, project):
    project.commit({".gitignore": "config/\n", ".worktreeinclude": "config/secret\n"})
    project.write({"config/secret": "real"})
    card = add(GOOD_WORK, "touch config/new").ready()
    api.VerifyTask(task_id=card.id, include=["config"])

    card.rests(pb.TASK_STATE_REVIEW)
    assert committed(card) == {"work.txt", "config/new"}


def test_a_worktree_of_the_project_in_a_subfolder_is_not_committed_as_a_copy_of_it(add):
    card = add(GOOD_WORK, "git worktree add --detach .claude/worktrees/helper").ready()
    assert (committed(card), list(left_out(card))) == ({"work.txt"}, [".claude/worktrees/helper/"])


def test_looking_at_a_cards_files_commits_nothing_and_does_not_stop_its_merge(add, project):
    card = add(GOOD_WORK, "touch work.txt~").ready()
    assert left_out(card) == {"work.txt~": "an editor's or a file manager's"}

    card.worktree.write({".work.txt.swp": "", ".DS_Store": "", ".#work.txt": Path("me@here.1"), "#work.txt#": ""})
    assert "#work.txt#" in card.merge().reason
    assert project.git("ls-files").split() == [".gitignore", "truss.toml", "work.txt"]


def test_names_that_git_would_take_for_patterns_are_only_names(add, api):
    card = add(GOOD_WORK, "git init -q ./:!app; touch ./:!app/a ./:!app/b.local '*.local' other.local").ready()
    api.VerifyTask(task_id=card.id, include=["*.local"])
    card.rests(pb.TASK_STATE_REVIEW)
    assert committed(card) == {"work.txt", ":!app/a", "*.local"}


def test_a_copy_that_0_1_0_made_and_did_not_note_is_private_too(add, api, project):
    card = add(GOOD_WORK).ready()
    api.MoveTask(task_id=card.id, column=pb.COLUMN_PLANNED)
    project.write({".gitignore": "*.cfg\n", ".worktreeinclude": "secrets.cfg\n", "secrets.cfg": "real"})
    card.worktree.write({"secrets.cfg": "real"})
    api.VerifyTask(task_id=card.id)

    card.rests(pb.TASK_STATE_REVIEW)
    assert (committed(card), left_out(card)) == ({"work.txt"}, {"secrets.cfg": "one of your ignored files"})
