"""An ACP agent that was added with one line: what it may write, and what the node does for it."""

import contextlib

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.puppet import Puppet
from tests.support.refusal import refused
from tests.support.stack import Stack
from truss_api.errors import Reason
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("added").resolve(), strict=True)) as stack:
        yield stack.start()


@pytest.fixture
def agent(stack):
    with contextlib.closing(Puppet(stack)) as puppet:
        yield puppet


def writes(agent, path):
    return "code" not in agent.call("fs/write_text_file", path=str(path), content="written")


def test_the_node_reads_and_writes_for_it_only_what_it_could_itself(agent, stack):
    home, project = stack.user_home, stack.project
    secrets = [home / ".ssh/key", home / ".codex/auth.json"]
    for secret in secrets:
        secret.parent.mkdir()
        secret.write_text("secret")
    (home / ".bashrc").write_text("the person's")
    (project / "to-key").symlink_to(secrets[0])
    (project / "to-home").symlink_to(home)
    agent.register()
    agent.begin()

    for path in (*secrets, project / "to-key", stack.home.operator_token.path):
        assert "content" not in agent.call("fs/read_text_file", path=str(path))
    for path in (home / ".bashrc", project / "to-home/.bashrc", home / "new/file"):
        assert not writes(agent, path)
    assert agent.call("fs/read_text_file", path=str(home / ".bashrc")) == {"content": "the person's"}
    assert writes(agent, project / "new/file") and (project / "new/file").read_text() == "written"

    terminal = agent.call("terminal/create", command='printf shared > "$TMPDIR/note"; printf %s "$TMPDIR/note"')
    agent.call("terminal/wait_for_exit", **terminal)
    note = agent.call("terminal/output", **terminal)["output"]
    assert agent.call("fs/read_text_file", path=note) == {"content": "shared"}


@pytest.mark.slow
def test_it_may_write_the_state_that_is_named_after_it_but_not_its_settings(agent, stack):
    folders = [stack.user_home / f"{place}{agent.name}" for place in (".", ".local/share/", ".config/")]
    for folder in folders:
        folder.mkdir(parents=True)
    agent.register()
    agent.begin()

    assert [writes(agent, folder / "file") for folder in folders] == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["docker", "config"])
def test_its_name_opens_none_of_the_persons_secrets(agent, stack, name):
    (stack.user_home / f".{name}").mkdir(exist_ok=True)
    agent.name = name
    agent.register()
    agent.begin()

    assert not writes(agent, stack.user_home / f".{name}/file")


@pytest.mark.slow
def test_its_name_opens_no_folder_that_a_program_is_linked_into(agent, stack):
    folders = [stack.user_home / f"{place}{agent.name}" for place in (".", ".local/share/", ".local/state/")]
    for folder in folders:
        folder.mkdir(parents=True)
    (folders[1] / "program").touch()
    (folders[0] / "current").symlink_to(folders[1])
    (stack.bin / "installed").symlink_to(folders[0] / "current/program")
    agent.register()
    agent.begin()

    assert [writes(agent, folder / "file") for folder in folders] == [False, False, True]


@pytest.mark.slow
def test_one_that_needs_more_is_told_how_to_get_it(agent, stack):
    command = ["--", "sh", "-c", 'mkdir -p ~/elsewhere/chats && exec "$@"', "sh", *agent.command]
    stack.trussctl("harness", "add", agent.name, *command)
    assert "`--state FOLDER`" in Chat(agent).run("Go.", TURN_STATE_FAILED).error

    stack.trussctl("harness", "remove", agent.name)
    assert (
        "cannot be its state"
        in stack.trussctl("harness", "add", agent.name, "--state", "~", *command, check=False).stderr
    )
    stack.trussctl("harness", "add", agent.name, "--state", "~/elsewhere", *command)
    agent.begin()
    assert (stack.user_home / "elsewhere/chats").is_dir()


@pytest.mark.slow
def test_its_model_on_this_machine_must_be_named_with_a_port(stack):
    definition = {"name": "local", "command": ["true"]}
    with refused(Reason.INVALID, "one port at a time"):
        stack.api.AddHarness(definition=definition | {"hosts": ["localhost"]})
    stack.api.AddHarness(definition=definition | {"hosts": ["localhost:11434", "*.example.test", "http://[::1]/v1"]})
