"""up, down, restart, status and doctor."""

import json
import os
import signal
import socket

import pytest

from tests.clients.driver import exit_status
from tests.support import fake_agent
from tests.support.waiting import wait_for

UP = ("up", "--no-open", "--port", "0", "--grpc-port", "0")


def pids(cli):
    return cli.stack.home.hub_lock.holder(), cli.stack.home.node_lock.holder()


def test_two_ups_at_once_start_one_of_each_and_down_stops_both(own_cli):
    cli = own_cli
    assert "trussctl up" in cli.refusal("session", "list")
    jobs = [cli.start(*UP, "--detach") for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    (status,) = cli.json("status")
    hub, node = pids(cli)
    assert (status["hubPid"], status["nodePid"]) == (hub, node) == (os.getsid(hub), os.getsid(node))
    assert status["grpcAddress"] == cli.stack.home.grpc_address.read()
    assert cli.out("login-url").startswith(status["webUrl"] + "/#code=")

    os.kill(hub, signal.SIGKILL)
    browser = cli.stack.bin / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > "$HOME/opening"; mv "$HOME/opening" "$HOME/opened"\n')
    browser.chmod(0o755)
    cli("up", "--detach", env={"BROWSER": str(browser)})
    (again,) = cli.json("status")
    assert (again["hubPid"] != hub, again["nodePid"], again["webUrl"]) == (True, node, status["webUrl"])
    wait_for((cli.stack.user_home / "opened").exists, "the browser")
    assert (cli.stack.user_home / "opened").read_text().startswith(status["webUrl"] + "/#code=")

    cli("down")
    assert pids(cli) == (None, None)
    assert "trussctl up" in cli.refusal("status")
    assert "not running" in cli("down").stderr


@pytest.mark.slow
def test_a_foreground_up_outlives_a_restart_and_a_crash_and_ends_with_down(own_cli):
    up = own_cli.start(*UP)
    up.wait_to_say("Ctrl-C")
    first, node = pids(own_cli)
    own_cli("restart")
    second, _ = pids(own_cli)
    assert "had stopped" not in up.stderr

    os.kill(second, signal.SIGKILL)
    up.wait_to_say("running again")
    (status,) = own_cli.json("status")
    assert (len({first, second, status["hubPid"]}), status["nodePid"]) == (3, node)
    own_cli("down")
    assert (up.wait(), pids(own_cli)) == (0, (None, None))


def test_ctrl_c_in_a_foreground_up_means_down(own_cli):
    terminal = own_cli.terminal(*UP)
    terminal.expect_exact("Ctrl-C")
    terminal.sendintr()
    assert (exit_status(terminal), pids(own_cli)) == (0, (None, None))


def test_a_failed_start_names_its_cause(own_cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        message = own_cli.refusal("up", "--detach", "--no-open", "--port", port, "--grpc-port", "0")
    assert port in message
    assert "--port" in message
    assert pids(own_cli) == (None, None)


def test_the_operators_token_goes_to_no_other_listener(own_cli):
    home = own_cli.stack.home
    home.create()
    home.operator_token.write("truss_secret")
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        assert "TRUSS_TOKEN" in own_cli.refusal("session", "list", env={"TRUSS_HUB": address})
        assert "another hub" in own_cli.refusal("down", env={"TRUSS_HUB": address})
        home.grpc_address.write(address)  # as if it had taken the port of a hub that has stopped
        assert "not running" in own_cli.refusal("session", "list")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_doctor_says_what_is_wrong_and_which_keys_are_inherited(own_cli):
    def findings():
        done = own_cli("doctor", "--json", check=False)
        rows = {row["check"]: row for row in map(json.loads, done.stdout.splitlines())}
        assert done.returncode == any(row["result"] == "fail" for row in rows.values())
        return rows

    assert findings()["hub"]["result"] == "fail"
    own_cli.stack.env["OPENAI_API_KEY"] = "dummy-value"
    fake_agent.install(own_cli.stack.start().api)
    rows = findings()
    assert {rows[check]["result"] for check in ("home", "hub", "node", "ui", "versions", "fake")} == {"ok"}
    assert "inherits OPENAI_API_KEY" in rows["fake"]["detail"]
    assert rows["pi"]["result"] == "absent"
    assert "dummy-value" not in str(rows)
