"""Choosing and opening a sandbox from a terminal, on a real node."""

import contextlib
import socket
from pathlib import Path

import pytest

from tests.clients.driver import Driver
from tests.clients.tui import open_tui
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing, new_project
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES as FILES
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK as NETWORK
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF as OFF

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("choosing").resolve(), strict=True)) as stack:
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def cli(strict, tmp_path):
    (folder := tmp_path.resolve() / "project").mkdir()
    with Driver(strict, folder) as driver:
        yield driver


@pytest.fixture
def outside(strict, tmp_path):
    """A folder in the person's home."""
    (folder := strict.user_home / tmp_path.name).mkdir()
    return folder


def writes(cli, outside, *command):
    """Whether the agent that this command prompts can write there."""
    (outside / "made").unlink(missing_ok=True)
    cli(*command, doing(f"touch {outside}/made || true"))
    return (outside / "made").exists()


def latest(cli):
    return cli.json("session", "list")[0]["id"]


def test_a_run_and_a_project_choose_the_level(cli, outside):
    run = ("run", "-H", "fake")
    assert not writes(cli, outside, *run)
    assert writes(cli, outside, *run, "--sandbox", "off")
    assert "Its sandbox is off" in cli(*run, "--sandbox", "OFF", "hello").stderr

    cli("project", "sandbox", ".", "off")
    assert writes(cli, outside, *run)
    assert not writes(cli, outside, *run, "--sandbox", "files")
    assert "files" in cli.refusal(*run, "--sandbox", "strict", "hello", status=2)


def test_what_truss_toml_opens_counts_once_it_is_allowed(cli, outside):
    (cli.stack.user_home / "shortcut").symlink_to(outside)
    new_project(cli.folder, {"truss.toml": '\ufeff[sandbox]\r\nwrite = ["~/shortcut/"]\r\n'})
    said = cli("run", "-H", "fake", "--approve", "all", "hello").stderr
    assert f"write ~/{outside.name}" in said
    assert not writes(cli, outside, "run", "-H", "fake", "--approve", "all", "-w")

    (approval,) = cli.out("approval", "list", "-q").split()
    assert f"trussctl approval allow {approval}" in said
    assert "truss.toml" in cli.out("inbox", "list")
    assert "Granted in this project" in cli("approval", "allow", approval).stderr
    assert writes(cli, outside, "run", "-H", "fake", "-w")
    assert not cli.out("approval", "list", "-q")


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ('level = "strict"', '"files", "network" or "off"'),
        ('host = ["pypi.org"]', "level, write, read, sockets, hosts"),
        ('hosts = ["https://pypi.org/"]', "with no scheme or path"),
        ('write = ["build"]', "must start with / or ~/"),
    ],
)
def test_a_mistake_in_the_table_is_named(cli, table, advice):
    new_project(cli.folder, {"truss.toml": f"[sandbox]\n{table}\n"})
    assert advice in cli.refusal("run", "-H", "fake", "-w", "hello")
    assert advice in cli.refusal("run", "-H", "fake", "hello")
    cli("run", "-H", "fake", "--sandbox", "files", "so that it can be mended")


@pytest.mark.parametrize(("left", "where"), [("[sandbox]\nwrite = []\n", []), ("", ["-w"])])
def test_the_last_opening_is_revoked_when_it_is_taken_out(cli, outside, left, where):
    project = new_project(cli.folder, {"truss.toml": f'[sandbox]\nwrite = ["~/{outside.name}"]\n'})
    cli("run", "-H", "fake", "hello")
    cli("approval", "allow", cli.out("approval", "list", "-q").strip())
    assert writes(cli, outside, "run", "-H", "fake")
    project.commit({"truss.toml": left})
    assert not writes(cli, outside, "run", "-H", "fake", *where)


def test_a_blank_check_is_named(cli):
    new_project(cli.folder, {"truss.toml": 'checks = ["true", " "]'})
    assert "one of its `checks` is blank" in cli.refusal("run", "-H", "fake", "-w", "hello")


def test_another_mistake_in_truss_toml_stops_no_chat_in_the_checkout(cli):
    new_project(cli.folder, {"truss.toml": "checks = 1"})
    assert "echo: hello" in cli.out("run", "-H", "fake", "hello")


def test_a_grant_on_paths_does_not_follow_a_link_out(cli, outside):
    (cli.folder / "notes").symlink_to(outside)
    cli("run", "-H", "fake", "hello")
    chat = latest(cli)
    cli("grant", "add", "**", "--kind", "edit", "--session", chat)

    def edit(path):
        call = {"toolCallId": Path(path).name, "kind": "edit", "locations": [{"path": str(cli.folder / path)}]}
        params = {"toolCall": call, "options": fake_agent.OPTIONS}
        return {"request": {"method": "session/request_permission", "params": params}}

    cli("session", "send", chat, "-d", fake_agent.script(edit("inside"), edit("notes/out")))
    approval = cli.api.wait_approval(chat)
    assert f"It really leads to {outside}/out" in cli.out("approval", "show", approval.id)
    cli("session", "close", chat)


def test_doctor_and_hosts_say_what_can_be_enforced(cli):
    (finding,) = [each for each in cli.out("doctor", "--json", check=False).splitlines() if '"sandbox"' in each]
    mechanism = cli.api.ListHosts().hosts[0].sandbox.mechanism
    assert f"by {mechanism}" in finding
    assert f"by {mechanism}" in cli.out("host", "show")
    assert "files" in cli.out("host", "list")
    assert "can enforce the sandbox" in cli.refusal("host", "unconfined")


async def test_the_terminal_ui_shows_and_changes_the_level(cli):
    chat = cli.api.CreateSession(harness="fake", folder=str(cli.folder)).session
    assert chat.sandbox == FILES
    async with open_tui(cli.stack, chat.id) as ui:
        await ui.shows("sandbox files")
        await ui.send("/sandbox off")
        await ui.shows("sandbox off")
        cli("grant", "add", "--open", "host", "PyPI.org", "--session", chat.id)
        await ui.send("/openings")
        await ui.shows("reach pypi.org")
    wait_for(lambda: "sandbox off" in cli.out("timeline", "--session", chat.id), "the timeline")


def test_a_run_keeps_network_until_told_otherwise_and_follows_its_chat(cli):
    card = Card.add(cli.stack, new_project(cli.folder), GOOD_WORK)
    for given, level in ((NETWORK, NETWORK), (0, NETWORK), (OFF, OFF), (0, FILES)):
        chat = card.ready(sandbox=given).task.lease.session_id
        assert cli.api.GetSession(session_id=chat).session.sandbox == level
        cli.api.MoveTask(task_id=card.id, column=task_pb2.COLUMN_PLANNED)
    cli("session", "set", chat, "--sandbox", "network")
    assert card.task.dispatch.sandbox == NETWORK


def test_a_schedules_run_and_a_races_attempts_have_their_levels(cli):
    project = new_project(cli.folder)
    add = ("schedule", "add", "Nightly", "--cron", "0 3 * * *", "-H", "fake", "--prompt", doing(GOOD_WORK))
    schedule = cli.out(*add, "--sandbox", "off")

    def level_of(task_id):
        chat = Card(cli.stack, project, task_id).rests(task_pb2.TASK_STATE_REVIEW).lease.session_id
        return cli.api.GetSession(session_id=chat).session.sandbox

    assert level_of(cli.out("schedule", "run", schedule)) == OFF
    cli("schedule", "edit", schedule, "--sandbox", "files")
    raced = Card.add(cli.stack, project, GOOD_WORK)
    attempts = cli.out("task", "race", raced.id, "-H", "fake", "-H", "fake:large", "--sandbox", "off").split()
    assert [level_of(each) for each in attempts] == [OFF, OFF]

    project.write({"truss.toml": f'{SETTINGS}[sandbox]\nlevel = "network"\n'})
    project.git("commit", "-am", "Narrow the sandbox")
    assert level_of(cli.out("schedule", "run", schedule)) == FILES
    cli("schedule", "remove", schedule)
    unchosen = cli.out(*add)
    assert level_of(cli.out("schedule", "run", unchosen)) == NETWORK
    cli("schedule", "remove", unchosen)


def test_a_managers_card_is_no_wider_than_the_manager(cli):
    project = new_project(cli.folder)
    cli("run", "-H", "fake", "--manager", doing('echo "$TRUSS_TOKEN" > token.local'))
    manager = latest(cli)
    as_manager = cli.stack.connect((cli.folder / "token.local").read_text().strip())
    card = Card.add(cli.stack, project, GOOD_WORK)
    with refused(Reason.FORBIDDEN, "wider than your own"):
        as_manager.DispatchTask(task_id=card.id, harness="fake", sandbox=OFF)

    as_manager.DispatchTask(task_id=card.id, harness="fake")
    chat = card.rests(task_pb2.TASK_STATE_REVIEW).lease.session_id
    cli("session", "set", manager, "--sandbox", "network")
    assert card.task.dispatch.sandbox == NETWORK
    session = cli.api.GetSession(session_id=chat).session
    assert (session.next_sandbox or session.sandbox) == NETWORK


def test_a_running_chat_gains_and_loses_a_level_and_an_opening(cli, outside):
    cli("run", "-H", "fake", "hello")
    chat = latest(cli)
    send = ("session", "send", chat)
    cli("session", "set", chat, "--sandbox", "off")
    assert writes(cli, outside, *send)
    cli("session", "set", chat, "--sandbox", "files")
    assert not writes(cli, outside, *send)

    (cli.folder / "link").symlink_to(outside)
    grant = cli.out("grant", "add", "--open", "write", "link/", "--session", chat)
    assert f"write ~/{outside.name}" in cli.out("session", "show", chat)
    assert writes(cli, outside, *send)
    cli("grant", "revoke", grant)
    assert not writes(cli, outside, *send)


def test_no_grant_opens_trusss_own_home(cli):
    cli("run", "-H", "fake", "hello")
    chat, home = latest(cli), cli.stack.home
    for path in (home.root, home.operator_token.path):
        cli("grant", "add", "--open", "read", path, "--session", chat)
    cli("session", "send", chat, doing(f"cat {home.operator_token.path} > read || echo hidden > read"))
    assert (cli.folder / "read").read_text() == "hidden\n"


def test_a_run_says_which_host_was_denied_and_one_that_waits_says_how_to_answer(cli):
    cli.stack.link("curl")
    with socket.create_server(("127.0.0.1", 0)) as own:
        address = f"127.0.0.1:{own.getsockname()[1]}"
        run = ("run", "-H", "fake", "--sandbox", "network", doing(f"curl -s --noproxy '' http://{address} || true"))
        assert f"It was denied {address}" in cli(*run, "--approve", "all").stderr
        assert address in cli.out("session", "show", latest(cli))

        waiting = cli.start(*run)
        waiting.wait_to_say("--always project")
        assert f"reach {address}" in waiting.stderr
        assert any(address in entry["title"] for entry in cli.json("inbox", "list"))
        cli("approval", "deny", cli.api.wait_approval(latest(cli)).id)
        assert waiting.wait() == 0


def test_a_cards_checks_have_its_runs_level_and_its_openings(cli, outside):
    project = new_project(cli.folder, {"truss.toml": f'checks = ["touch {outside}/checked"]\nretries = 0\n'})
    confined, free = (Card.add(cli.stack, project, GOOD_WORK) for _ in range(2))
    confined.dispatch().rests(task_pb2.TASK_STATE_BLOCKED)
    assert not (outside / "checked").exists()

    cli("grant", "add", "--open", "write", outside, "--task", confined.id)
    cli("task", "ready", confined.id)
    (outside / "checked").unlink()

    cli("task", "run", free.id, "-H", "fake", "--sandbox", "off")
    chat = free.rests(task_pb2.TASK_STATE_REVIEW).lease.session_id
    assert (outside / "checked").exists()
    assert cli.api.GetSession(session_id=chat).session.sandbox == OFF
