"""What each tool does, and what the model is told when one fails."""

import sys

import psutil
import pytest

from tests.mm.client import calls
from tests.support.scripted_model import Step, ToolCall
from tests.support.waiting import wait_for

MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("sums")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""


def test_a_command_is_bounded_in_time_and_output_and_never_sees_the_key(start):
    mm = start(AGENT_CONTEXT_WINDOW="16384").open()
    assert mm.use("bash", command="echo out; echo err >&2; exit 3") == "out\nerr\n[exit code 3]"
    assert "stopped: it took over 0.2 s" in mm.use("bash", command="sleep 600", timeout=0.2)
    flood = mm.use("bash", command="seq 1000000")
    assert len(flood) < 17_000
    assert (flood[:4], flood[-7:]) == ("1\n2\n", "1000000")
    assert "bytes left out" in flood
    assert "MM_TEST_KEY=" not in mm.use("bash", command="env")


def test_cancel_ends_a_commands_whole_group_and_keeps_the_history(mm):
    turn = mm.start_prompt("Run it.", calls("bash", command="sleep 600 & echo $! > pid; echo begun; wait"))
    mm.read_until(lambda line: '"begun"' in repr(line).replace("'", '"'))
    child = psutil.Process(int((mm.folder / "pid").read_text()))
    mm.cancel()
    assert mm.finish(turn)["stopReason"] == "cancelled"
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, "the child to end")
    mm.prompt("And now?")
    assert [message["role"] for message in mm.history] == ["system", "user", "assistant", "tool", "user"]


def test_an_edit_is_exact_and_unique_shows_its_diff_and_keeps_the_line_endings(mm):
    file = mm.folder / "a.txt"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ntwo\r\n")
    file.chmod(0o750)
    assert mm.use("read_file", path="a.txt") == "one\ntwo\ntwo\n"
    assert "more than once" in mm.use("edit_file", path="a.txt", old_text="two", new_text="2")
    assert "is not in" in mm.use("edit_file", path="a.txt", old_text="three", new_text="3")
    assert mm.asked == []
    mm.use("edit_file", path="a.txt", old_text="one\ntwo", new_text="1\n1.5\n2")
    assert file.read_bytes() == b"\xef\xbb\xbf1\r\n1.5\r\n2\r\ntwo\r\n"
    assert file.stat().st_mode & 0o777 == 0o750
    assert "1.5" in mm.asked[0]["content"][0]["newText"]


def test_a_denial_does_nothing_and_always_covers_only_its_own_kind_and_project(mm):
    mm.answer = "reject_once"
    assert "denied" in mm.use("write_file", path="a", content="x")
    assert not (mm.folder / "a").exists()
    mm.answer = "allow_always"
    for path in ("a", "deep/b", "../outside", ".git/hooks/pre-commit"):
        mm.use("write_file", path=path, content="x")
    mm.use("bash", command="true")
    assert [asked["title"].rsplit("/")[-1] for asked in mm.asked] == ["a", "a", "outside", "pre-commit", "true"]
    assert (mm.folder / "deep/b").read_text() == "x"


def test_a_tools_failure_goes_back_to_the_model_as_text(mm):
    assert "is missing" in mm.use("read_file", path="nothing")
    assert "There is no tool 'fly'" in mm.use("fly")
    assert "command" in mm.use("bash", comand="ls")
    mm.prompt("Malformed.", Step(tools=[ToolCall("bash", ["ls"])]))
    assert "must be one JSON object" in mm.history[-1]["content"]
    assert mm.stop_reason == "end_turn"


def test_a_skill_is_listed_and_read_on_demand(home, start):
    (home.project / "skills").mkdir()
    (home.project / "skills/deploy.md").write_text("---\ndescription: How we ship\n---\nNever on a Friday.\n")
    mm = start().open()
    assert "Never on a Friday." in mm.use("read_skill", name="deploy")
    assert "deploy: How we ship" in mm.history[0]["content"]
    assert "Friday" not in mm.history[0]["content"]


@pytest.mark.slow
def test_the_tools_of_the_clients_mcp_servers_are_offered_and_a_broken_server_is_named(start):
    servers = [
        {"name": "sums", "command": sys.executable, "args": ["-c", MCP_SERVER], "env": []},
        {"name": "broken", "command": "/no/such/program", "args": [], "env": []},
    ]
    mm = start(servers=servers).open()
    assert mm.use("sums__add", a=2, b=3) == "5"
    assert [asked["title"] for asked in mm.asked] == ["sums: add"]
    assert "The MCP server broken is left out" in mm.said()
