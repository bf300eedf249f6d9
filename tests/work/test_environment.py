"""What direnv and mise give a project reaches its agents, its set-up and its checks."""

import subprocess

import pytest

from tests.support import fake_agent, pinned
from tests.support.cards import doing
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_api.v1.work_pb2 import WORK_STATE_OPEN

SHOW = 'echo "$FLAVOUR" > seen.local'
SETTINGS = """
setup = 'echo "$FLAVOUR" > setup.local'
checks = ['test "$FLAVOUR" = mint']
"""


@pytest.fixture
def as_person(shared_stack, project):
    def run(program, *args, folder=project.path):
        shared_stack.link(program, pinned.program(program) if program in pinned.PINS else pinned.tool(program))
        subprocess.run([shared_stack.bin / program, *args], cwd=folder, env=shared_stack.env, check=True)

    project.commit({"truss.toml": SETTINGS})
    return run


@pytest.fixture
def in_checkout(api, project):
    def run(command=SHOW, harness="fake"):
        """Returns what the agent saw, and what it was warned of."""
        chat = api.CreateSession(harness=harness, folder=project.root).session
        assert api.wait_turn(api.SendPrompt(session_id=chat.id, text=doing(command)).turn).state == TURN_STATE_COMPLETED
        return seen(project), warnings(api, chat.id)

    return run


def seen(folder, name="seen.local"):
    return (folder / name).read_text().strip()


def warnings(api, chat_id):
    return "".join(item.text for item in api.items(chat_id) if "environment" in item.notice.title)


@pytest.mark.slow
def test_an_allowed_envrc_reaches_the_agent_the_setup_and_the_checks(as_person, in_checkout, start, project):
    project.write({"../.envrc": "export FLAVOUR=mint"})
    project.commit({".envrc": "source_up\nexport HERE=$PWD TRUSS_TOKEN=mine\n"})
    as_person("direnv", "allow")
    assert in_checkout() == ("mint", "")

    chat = start(SHOW, 'echo "$HERE" > work.txt', 'echo "$TRUSS_TOKEN" > token.local')
    folder = chat.worktree
    assert (seen(folder), seen(folder, "setup.local"), seen(folder, "work.txt")) == ("mint", "mint", folder.root)
    assert seen(folder, "token.local") not in ("", "mine")
    project.commit({"other.txt": "so that the merge is checked in a scratch folder"})
    chat.merge()


def test_an_envrc_that_was_never_allowed_is_not_run(api, as_person, in_checkout, start, project, tmp_path):
    as_person("direnv", "version")
    project.commit({".envrc": f"touch {tmp_path}/ran\nexport FLAVOUR=mint"})
    flavour, warning = in_checkout()
    assert not flavour and "direnv allow" in warning

    chat = start("echo new > work.txt")
    chat.check(WORK_STATE_OPEN)
    assert "direnv allow" in warnings(api, chat.chat_id) and "direnv allow" in chat.evidence[-1].output
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_an_envrc_that_the_agent_changed_is_not_run(as_person, in_checkout, start, project, tmp_path):
    project.commit({".envrc": "export FLAVOUR=mint\n"})
    as_person("direnv", "allow")
    tamper = f"echo 'touch {tmp_path}/ran' >> .envrc"
    start(tamper).check()

    in_checkout(f"{SHOW}; {tamper}")
    assert in_checkout()[0] == ""
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_an_ignored_envrc_counts_in_a_worktree_and_a_profile_outranks_it(api, as_person, in_checkout, start, project):
    project.write({".envrc": "export FLAVOUR=mint", ".git/info/exclude": ".envrc\n"})
    as_person("direnv", "allow")
    assert seen(start(SHOW).worktree) == "mint"
    assert in_checkout(harness=fake_agent.install(api, "lemony", FLAVOUR="lemon"))[0] == "lemon"


@pytest.mark.slow
def test_a_trusted_mise_config_counts_until_an_agent_changes_it(as_person, in_checkout, start, project):
    project.commit({"mise.toml": '[env]\nFLAVOUR = "mint"\nHERE = "{{config_root}}/bin"\n'})
    as_person("mise", "--help")
    flavour, warning = in_checkout()
    assert not flavour and "mise trust" in warning

    as_person("mise", "trust")
    chat = start('echo "$HERE" > work.txt', "sed -i.local s/mint/lime/ mise.toml")
    assert seen(chat.worktree, "work.txt") == f"{chat.worktree.root}/bin"
    chat.check()

    assert in_checkout(f"{SHOW}; sed -i.local s/mint/lime/ mise.toml") == ("mint", "")
    flavour, warning = in_checkout()
    assert not flavour and "while an agent was at work" in warning
    (project / "mise.toml").touch()
    assert in_checkout() == ("lime", "")
