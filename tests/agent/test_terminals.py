"""Real terminals, through the real hub."""

import contextlib
import hashlib
import random
import re
import signal
import sys

import psutil
import pyghostty
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.faults import promises
from tests.support import fake_agent
from tests.support.stack import Stack
from tests.support.terminal import Console
from tests.support.waiting import wait_for
from truss_agent.features.terminals.scrollback import Scrollback
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import turn_pb2, watch_pb2
from truss_api.v1.terminal_pb2 import TerminalSize

BOTH_WAYS = pytest.mark.parametrize("watch", [False, True], ids=["read", "watch"])


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("terminals").resolve())
    stack.env |= {
        "SHELL": str(stack.bin / "bash"),
        "TRUSS_TOKEN": "secret",
        "CLAUDECODE": "1",
        "TMUX": "a",
        "MINE": "b",
    }
    with contextlib.closing(stack):
        yield stack.start()


@pytest.fixture
def open_console(stack):
    consoles = []

    def open_console(*args, **fields):
        consoles.append(Console(stack.api, *args, **fields))
        return consoles[-1]

    yield open_console
    for console in consoles:
        console.close_screens()
    for row in stack.api.ListTerminals().terminals:
        stack.api.CloseTerminal(terminal_id=row.id)


def refusal(method, **fields):
    with pytest.raises(TrussError) as caught:
        method(**fields)
    return caught.value


@BOTH_WAYS
def test_a_shell_has_a_real_terminal_that_clients_share(stack, open_console, watch):
    console = open_console(watch=watch, folder=str(stack.project), size={"columns": 101, "rows": 33})
    assert console.ask("$(stty size < /dev/tty) $PWD é") == f"33 101 {stack.project} é"
    stack.api.ResizeTerminal(terminal_id=console.id, size={"columns": 60, "rows": 20})
    assert (console.ask("$(stty size)"), console.row().size.columns) == ("20 60", 60)
    before = console.screen.offset

    late = console.share(not watch)
    late.wait("20 60")
    console.type("exit 7\r")

    wait_for(lambda: late.ended and console.screen.ended, "both screens to hear of the end")
    assert late.text() == console.screen.text()
    assert late.outputs[0].replay and len(late.outputs[0].data) >= before and not late.outputs[-1].replay
    assert not any(output.replay or output.reset for output in console.screen.outputs)
    assert console.row().exit_code == 7
    assert "has ended" in refusal(console.type, keys="x").message


def test_the_login_shell_has_the_users_environment_and_ordinary_signals(stack, open_console):
    (stack.user_home / ".bash_profile").write_text(f"FROM_PROFILE=yes PATH={stack.bin}\n")
    login = open_console([])
    assert login.ask("$FROM_PROFILE $PWD") == f"yes {stack.user_home}"
    assert login.row().title == "bash"

    console = open_console()
    assert console.ask("$MINE $TERM [$TRUSS_TOKEN$CLAUDECODE$TMUX$GRPC_VERBOSITY]") == "b xterm-256color []"
    assert console.ask("$(yes | true; echo ${PIPESTATUS[0]})") == str(128 + signal.SIGPIPE)
    assert console.ask("$(trussctl host list -q)") == console.row().host_id


def test_input_arrives_once_and_in_order(stack, open_console):
    console = open_console(["sh", "-c", "stty raw -echo; echo ready; exec cat"])
    console.screen.wait("ready")

    def write(writer_id, offset, data):
        stack.api.WriteTerminal(terminal_id=console.id, writer_id=writer_id, offset=offset, data=data)

    for retried in [("a", 0, b"12"), ("a", 0, b"12"), ("b", 0, b"x"), ("a", 1, b"234"), ("a", 0, b"1")]:
        write(*retried)
    assert refusal(write, writer_id="a", offset=9, data=b"gap").reason == Reason.INVALID
    assert refusal(write, writer_id="a", offset=4, data=bytes(65 * limits.KIB)).reason == Reason.TOO_LARGE
    write("", 0, b".")
    write("", 0, b".")

    assert console.screen.wait(r"(?s)ready\n(.*\.\.)")[1] == "12x34.."


def test_a_large_paste_waits_for_a_program_that_is_not_reading(stack, open_console, tmp_path):
    paste, go = random.Random(1).randbytes(limits.MIB), tmp_path / "go"
    digest = f"import sys, hashlib; print(hashlib.sha256(sys.stdin.buffer.read({len(paste)})).hexdigest())"
    script = 'stty raw -echo; echo ready; until [ -e "$0" ]; do sleep 0.05; done; exec "$1" -c "$2"'
    console = open_console(["sh", "-c", script, str(go), sys.executable, digest])
    console.screen.wait("ready")

    for start in range(0, len(paste), limits.TERMINAL_WRITE):
        console.type(paste[start : start + limits.TERMINAL_WRITE])
    go.touch()

    console.screen.wait(hashlib.sha256(paste).hexdigest())


def test_too_much_unread_input_is_refused_and_ctrl_c_gets_past_it(open_console):
    console = open_console()
    console.type("sh -c 'echo asleep$((1+1)); exec sleep 600'\r")
    console.screen.wait("asleep2")

    with pytest.raises(TrussError, match="not reading, and 8 MiB"):
        for _ in range(200):
            console.type("echo pasted >> ~/pasted\n" * 2700)
    console.type("\x03")

    assert console.ask("$? $(cat ~/pasted 2> /dev/null)") == f"{128 + signal.SIGINT} "


@pytest.mark.slow
@BOTH_WAYS
def test_a_flood_stalls_nothing_obeys_ctrl_c_and_leaves_bounded_scrollback(stack, open_console, watch):
    console = open_console(watch=watch)
    stalled = stack.api.ReadTerminal(terminal_id=console.id)
    console.type(r"printf '\e[?1049h\e[?1000;1006h\e[?25l\e[?25h'; yes flooding" + "\r")
    wait_for(lambda: console.screen.offset > limits.SCROLLBACK * 1.2, "the scrollback to overflow")

    session = stack.api.CreateSession(harness=fake_agent.install(stack.api, f"fake-{watch:d}"), folder="~").session
    turn = stack.api.wait_turn(stack.api.SendPrompt(session_id=session.id, text="hello").turn)
    assert turn.state == turn_pb2.TURN_STATE_COMPLETED
    console.type("\x03")
    assert console.ask("$?") == str(128 + signal.SIGINT)

    late = console.share(watch)
    wait_for(lambda: late.offset >= console.screen.offset, "the scrollback")
    first = late.outputs[0]
    assert first.reset and first.replay and first.data.startswith(b"flooding\r\n")
    assert b"\x1b[?1049h" in first.modes and first.modes.endswith(b"\x1b[?1000h\x1b[?1006h\x1b[?25h")
    assert limits.SCROLLBACK <= late.offset - first.offset < limits.SCROLLBACK * 1.1
    stalled.cancel()


@BOTH_WAYS
def test_closing_ends_its_processes_and_tells_its_readers(stack, open_console, watch):
    console, other = open_console(watch=watch), open_console()
    rows = stack.api.Watch(interests=[{"topic": watch_pb2.TOPIC_TERMINALS}])
    changes = (change for response in rows for update in response.updates for change in update.changes)
    assert any(change.terminal.id == console.id for change in changes)

    with promises.tidy([int(console.ask("$$")), console.leave_child()], [int(other.ask("$$"))], timeout=0):
        for _ in range(2):
            stack.api.CloseTerminal(request_id=console.id, terminal_id=console.id)

    assert any(change.deletion.id == console.id for change in changes)
    rows.cancel()
    afterwards = console.share(watch=True)
    wait_for(lambda: console.screen.ended and afterwards.ended, "the readers to be told")
    assert refusal(console.type, keys="x").reason == Reason.NOT_FOUND


def test_what_cannot_be_opened_says_why_and_leaks_nothing(stack, open_console):
    node = psutil.Process(stack.node.pid)
    descriptors = node.num_fds()
    for fields, cause in [
        ({"folder": "/no/such"}, "/no/such does not exist"),
        ({"command": ["no-such"]}, "`no-such` was not found"),
        ({"command": ["sh", "a\0b"]}, "null byte"),
        ({"size": {"columns": 0, "rows": 70_000}}, "not 0 by 70000"),
    ]:
        assert cause in refusal(stack.api.OpenTerminal, **fields).message
    assert node.num_fds() <= descriptors and not stack.api.ListTerminals().terminals

    (stack.project / "junk").write_bytes(b"\0")
    (stack.project / "junk").chmod(0o755)
    open_console(["./junk"], folder=str(stack.project)).screen.wait("Cannot run .*junk: Exec format error")


def test_a_host_has_a_limit_where_an_ended_terminal_makes_room(stack, open_console):
    ended = open_console(["true"])
    wait_for(lambda: ended.screen.ended, "the program to end")
    ids = [stack.api.OpenTerminal(command=["cat"]).terminal.id for _ in range(limits.TERMINALS)]

    assert [row.id for row in stack.api.ListTerminals().terminals] == ids
    assert "at most 64 terminals" in refusal(stack.api.OpenTerminal).message


TEXT = [b"\r\n", b"\r\n" * 9, "é漢".encode() * 90, b"x" * 300, b"word ", b"\x1b(0lqk\x1b(B"]
MOVES = [b"\x1b[H", b"\x1b[4;7H", b"\x1b[2J", b"\x1b[K", b"\x1b[2;5r", b"\x1b[r", b"\x1bM", b"\x1b[?6h", b"\x1b[?6l"]
PENS = [b"\x1b[1;31m", b"\x1b[44m", b"\x1b[48;2;1;2;3m", b"\x1b[m"]
SWITCHES = [b"\x1b[?1049h", b"\x1b[?1049l", b"\x1b[?1;2004h"]
SIZE = TerminalSize(columns=20, rows=6)


@given(st.lists(st.sampled_from(TEXT + SWITCHES), min_size=30, max_size=100), st.integers(1, 700))
def test_scrollback_is_cut_between_characters_and_sequences_and_remembers_modes(parts, step):
    output, scrollback = b"".join(parts), Scrollback(SIZE, size=500)
    for start in range(0, len(output), step):
        scrollback.append(output[start : start + step])

    piece = scrollback.piece(0, 0)

    lost = output[: piece.offset]
    assert lost + piece.data == output and min(len(output), 500) <= len(piece.data) < 1100
    assert piece.reset == bool(lost) and not re.search(r"\x1b[\[?\d;]*\Z", lost.decode())
    assert (b"1049h" in piece.modes) == (re.findall(rb"1049.", lost)[-1:] == [b"1049h"])
    assert (b"\x1b[?2004h" in piece.modes) == (b"2004h" in lost)


def shown_by(output):
    """The rows, the cursor, and the style of each letter."""
    with pyghostty.Terminal(SIZE.columns, SIZE.rows) as terminal:
        terminal.feed(output)
        rows = [row.rstrip() for row in terminal.text().rstrip().splitlines()]
        styles = [terminal.style(x, y) for y, row in enumerate(rows) for x in range(len(row)) if row[x] in "word"]
        return rows, terminal.cursor, styles


@given(st.lists(st.sampled_from([*TEXT[:2], *TEXT[3:], *MOVES, *PENS, *SWITCHES]), max_size=40))
def test_a_restored_screen_goes_on_as_the_whole_output_would(parts):
    drawn = b"".join(parts) + b"\r\x1b[2C"
    scrollback = Scrollback(SIZE, size=500)
    scrollback.append(drawn + b"\0" * 2000)

    piece = scrollback.piece(0, 0)

    assert piece.offset > len(drawn)
    for then in (b"", b"word" + b"\r\n" * 3, b"\x1b[2;2Hword", b"\x1b[?1049l" * (b"1049h" in piece.modes)):
        assert shown_by(piece.modes + then) == shown_by(drawn + then)


def test_a_screen_can_be_restored_from_the_middle_of_an_endless_sequence():
    scrollback = Scrollback(SIZE, size=500)
    scrollback.append(b"shell\x1b[?1049h\x1b[Hdrawn\x1b]0;" + b"x" * 100_000)

    restoring = scrollback.piece(0, 0).modes

    assert shown_by(restoring)[0] == ["drawn"] and shown_by(restoring + b"\x1b[?1049l")[0] == ["shell"]
