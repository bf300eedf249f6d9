"""`run`, `session send`, `wait` and `log`, as scripts use them."""

import signal
import subprocess

from tests.clients.driver import exit_status
from tests.harnesses.rigs.pi import PiRig
from tests.support import fake_agent
from tests.support.fake_agent import script
from tests.support.scripted_model import Step
from tests.support.stack import SCRIPTS
from tests.support.waiting import wait_for
from truss_api import limits
from truss_api.v1 import turn_pb2

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;t\x07 \x9b1m \u202eevil\rgone"
SPELLED = r"[bold red]x[/] \x1b[2J\x1b]0;t\x07 \x9b1m \u202eevil\rgone"


def test_only_the_agents_text_goes_to_stdout_and_the_log_has_everything(cli):
    unknown = {"sessionUpdate": "from_the_future", "detail": "new"}
    steps = {"think": "pondering"}, {"say": HOSTILE}, {"shell": "seq 100"}, {"update": unknown}, {"say_large": 100_000}
    done = cli("run", "-H", "fake", "--approve", "all", script(*steps))
    assert done.stdout == f"{SPELLED}\n{'x' * 100_000}\n"
    assert "pondering" in done.stderr
    assert "[ran] $ seq 100" in done.stderr
    assert "| 100" not in done.stderr

    (session,) = cli.sessions()
    log = cli.out("session", "log", session.id[:10])
    parts = ["[you]\n", "| pondering", f"[agent]\n{SPELLED}", "[ran] $ seq 100", "| 100", "[item]", "x" * 100_000]
    assert [log.index(part) for part in parts] == sorted(log.index(part) for part in parts)
    texts = [item["text"] for item in cli.json("session", "log", session.id)]
    assert texts == [item.text for item in cli.api.items(session.id)]


def test_detach_wait_and_send_from_stdin(cli):
    session_id = cli.out("run", "-H", "fake", "--detach", script({"wait_for": "go"}))
    assert [session.id for session in cli.sessions()] == [session_id]
    assert "still at work" in cli.refusal("session", "wait", session_id, "--timeout", "0.2")
    waiting = cli.start("session", "wait", session_id)
    queued = cli.start("session", "send", session_id, "second")
    queued.wait_to_say("Queued")
    assert waiting.process.poll() is None
    (cli.folder / "go").touch()
    assert (queued.wait(), queued.stdout, waiting.wait(), waiting.stdout) == (0, "echo: second\n", 0, "")

    (cli.folder / "notes.txt").write_text("attached")
    done = cli("session", "send", session_id, "-", "--attach", "notes.txt", input="\ufeffthird")
    assert done.stdout.startswith("echo: third")
    assert [file.name for file in cli.api.ListTurns(session_id=session_id).turns[-1].attachments] == ["notes.txt"]


def test_a_turn_that_fails_or_is_interrupted_exits_1_with_its_cause(cli):
    for step, cause in (
        ({"fail": "out of quota"}, "out of quota"),
        ({"exit": {"status": 7, "stderr": "oops"}}, "oops"),
    ):
        done = cli("run", "-H", "fake", script({"say": "partial"}, step), check=False)
        assert (done.returncode, done.stdout) == (1, "partial\n")
        assert cause in done.stderr
        assert done.stderr.splitlines()[-1].startswith("trussctl: The turn ")


def test_a_refused_prompt_leaves_no_session(cli):
    (cli.folder / "large.bin").write_bytes(bytes(limits.ATTACHMENT + 1))
    assert "1 MiB" in cli.refusal("run", "-H", "fake", "-", input="x" * (limits.PROMPT + 1))
    assert "blank" in cli.refusal("run", "-H", "fake", " \n")
    assert "UTF-8" in cli.refusal("run", "-H", "fake", "-", input="é", encoding="latin-1")
    assert "absent.png" in cli.refusal("run", "-H", "fake", "hi", "--attach", "absent.png")
    assert "10 MiB" in cli.refusal("run", "-H", "fake", "hi", "--attach", "large.bin")
    assert "nonesuch" in cli.refusal("run", "-H", "nonesuch", "hi")
    assert "nowhere" in cli.refusal("run", "-H", "fake", "-C", "nowhere", "hi")
    assert cli.sessions() == []


def test_ctrl_c_cancels_the_turn(cli):
    terminal = cli.terminal("run", "-H", "fake", script({"say": "working\n"}, {"wait_for": "never"}))
    terminal.expect_exact("working")
    terminal.sendintr()
    assert exit_status(terminal) == 1
    assert cli.sessions()[0].last_turn_state == turn_pb2.TURN_STATE_CANCELLED


def test_a_second_ctrl_c_detaches(cli):
    run = cli.start("run", "-H", "fake", script({"say": "working"}, {"wait_for": "never"}))
    run.wait_to_say("working")
    cli.stack.node.send_signal(signal.SIGSTOP)  # so that the cancel cannot end the turn first
    try:
        run.process.send_signal(signal.SIGINT)
        run.wait_to_say("Ctrl-C again")
        run.process.send_signal(signal.SIGINT)
        assert run.wait() == 130
    finally:
        cli.stack.node.send_signal(signal.SIGCONT)
    assert f"trussctl session log {cli.sessions()[0].id} --follow" in run.stderr


def test_a_closed_pipe_ends_it_quietly(cli):
    turn = cli.api.wait_turn(cli.begin(script({"say_large": 500_000})))
    command = [SCRIPTS / "trussctl", "session", "log", turn.session_id]
    with subprocess.Popen(command, env=cli.stack.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


def test_text_comes_once_and_in_order_across_a_killed_hub_and_an_absent_host(own_cli):
    stack = own_cli.stack.start()
    fake_agent.install(stack.api)
    steps = {"count": {"to": 100}}, {"wait_for": "go"}, {"count": {"from": 101, "to": 20_000}}, {"shell": "true"}
    run = own_cli.start("run", "-H", "fake", script(*steps, {"say": "end"}))
    run.wait_to_say("100 ")
    (session,) = own_cli.sessions()
    log = own_cli.start("session", "log", session.id, "--follow")
    log.wait_to_say("100 ")

    stack.kill_hub()
    (own_cli.folder / "go").touch()
    run.wait_to_say("unreachable")
    stack.start_hub()
    run.wait_to_say("trussctl approval allow")
    own_cli("restart")
    own_cli("approval", "allow", own_cli.approval().id)
    numbers = "".join(f"{number} " for number in range(1, 20_001))
    assert (run.wait(), run.stdout) == (0, f"{numbers}\nend\n")
    assert run.stderr.count("trussctl approval allow") == 1
    log.wait_to_say("[agent]\nend")
    assert f"[agent]\n{numbers}\n" in log.stdout

    stack.kill_node()
    send = own_cli.start("session", "send", session.id, "again")
    send.wait_to_say("is offline")
    stack.start_node()
    assert (send.wait(), send.stdout) == (0, "echo: again\n")


def test_real_pi_asks_at_the_terminal_and_its_command_changes_the_file(own_cli, model):
    rig = PiRig(own_cli.stack, model)
    own_cli("up", "--detach", "--no-open", "--port", "0", "--grpc-port", "0")
    prompt = model.script("write", *rig.shell("echo made by pi > made.txt"), Step("It is written."))
    terminal = own_cli.terminal("run", "-H", "pi", prompt)
    terminal.expect(r"Session (\w+)")
    session_id = terminal.match[1]
    terminal.expect_exact("| echo made by pi > made.txt")
    terminal.expect_exact("Allow?")
    assert not (own_cli.folder / "made.txt").exists()
    terminal.sendline("y")
    assert exit_status(terminal) == 0
    assert "It is written." in terminal.before
    assert (own_cli.folder / "made.txt").read_text() == "made by pi\n"
    assert [call["outputTokens"] for call in own_cli.json("session", "calls", session_id)] == [20, 20]

    steps = *rig.shell("until [ -e go ]; do sleep 0.05; done"), Step("Steered.")
    own_cli("session", "set", session_id, "--approve", "all")
    working = own_cli.start("session", "send", session_id, model.script("steer", *steps))
    working.wait_to_say("[running]")
    steering = own_cli.start("session", "send", session_id, "--steer", "change course")
    api = own_cli.stack.connect(own_cli.stack.home.operator_token.read())
    wait_for(lambda: api.ListTurns(session_id=session_id).turns[-1].state == turn_pb2.TURN_STATE_JOINED, "the steer")
    (own_cli.folder / "go").touch()
    assert (working.wait(), steering.wait(), steering.stdout) == (0, 0, "Steered.\n")

    native_id = api.GetSession(session_id=session_id).session.native_id
    assert native_id in own_cli.out("session", "native", session_id)
    own_cli("session", "delete", session_id)
    assert own_cli.out("session", "import", "-q") == native_id
    imported = own_cli.out("session", "import", native_id[:8])
    assert "It is written." in own_cli.out("session", "log", imported)
    assert own_cli.out("session", "import", "--all") == imported
