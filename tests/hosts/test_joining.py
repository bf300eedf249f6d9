"""Join codes and hosts' tokens."""

import json
import shutil

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.faults import promises
from tests.hosts.remote import dial_as_0_1_0
from tests.support.fake_agent import script
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.channel import Target
from truss_api.errors import Reason, TrussError
from truss_api.joining import read_code, spell
from truss_api.v1 import host_pb2, turn_pb2
from truss_link import LINK_PROTOCOL


def test_a_host_is_added_joins_over_tls_and_runs_a_chat(hub, new_remote):
    box = new_remote()
    added = hub.trussctl("host", "add", box.name, "--label", "GPU", "--max-cards", "2")
    code = added.stdout.strip()
    assert "--pinnedpubkey sha256//" in added.stderr and f"/agent/install.sh | sh -s -- {code}" in added.stderr.replace(
        "'", ""
    )
    assert read_code(code).fingerprint.hex() == hub.api.GetNetwork().network.fingerprint

    box.join(f" {code[:50]}\r\n{code[50:]}\n")
    (listed,) = map(json.loads, hub.trussctl("host", "list", "--label", "gpu", "--json").stdout.splitlines())
    assert (listed["name"], listed["online"], listed["maxCards"], listed["labels"]) == (box.name, True, 2, ["gpu"])
    assert "fake" in listed["harnesses"] and listed["cpuCount"] and listed["version"]
    assert box.home.hub_of_node().tls
    steps = script({"run": "trussctl status --json > status.json"})
    hub.trussctl("run", "-H", "fake", "--host", box.name, "-C", str(box.project), steps)
    assert json.loads((box.project / "status.json").read_text())["caller"]["role"] == "ROLE_AGENT"

    secrets = [box.home.node_token.read().encode(), read_code(code).secret.encode()]
    stored = b"".join(path.read_bytes() for path in (*hub.home.hub.iterdir(), *hub.home.logs.iterdir()))
    assert not any(secret in stored for secret in secrets)
    assert "joined with that code already" in box.truss_node("join", "--no-run", code).stderr
    assert "already" in hub.trussctl("host", "add", box.name.upper(), check=False).stderr
    assert "a node of" in box.trussctl("up", "--detach", "--no-open", check=False).stderr


def test_a_wrong_fingerprint_and_a_spent_code_are_each_refused_by_name(hub, new_remote):
    def refusal(code):
        done = stranger.truss_node("join", code)
        assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
        assert not stranger.home.node_token.read()
        return done.stderr

    stranger, first = new_remote(), new_remote()
    expiring = hub.api.AddHost(name=f"{stranger.name}-late", life_seconds=1).invitation
    code = first.invite()
    forged = read_code(code)
    forged.fingerprint = bytes(32)
    assert "Wrong fingerprint" in refusal(spell(forged))
    with refused(Reason.VERSION_MISMATCH, "Truss 9.0"):
        hub.connect("").JoinHost(secret=forged.secret, protocol=LINK_PROTOCOL + 1, version="9.0")

    assert first.truss_node("join", "--no-run", code).returncode == 0
    assert "has been used already" in refusal(code)
    code = stranger.invite()
    hub.trussctl("host", "revoke", stranger.name)
    assert "was revoked" in refusal(code)
    assert "not a whole join code" in refusal(code[:30])
    wait_for(lambda: hub.api.CreateLoginCode().expire_time.seconds - 600 > expiring.expire_time.seconds, "its expiry")
    assert "has expired" in refusal(expiring.code)


def test_a_retried_exchange_leaves_one_token_and_no_other_request_gets_any(hub):
    secret = read_code(hub.api.AddHost(name="retried").invitation.code).secret
    public, fields = hub.connect(""), {"secret": secret, "protocol": LINK_PROTOCOL}
    first, second = (public.JoinHost(request_id="one", **fields).token for _ in range(2))

    assert hub.connect(second).GetStatus().caller.name == "node on retried"
    assert hub.api.ListTimeline(actor="retried").entries[0].summary == "Join host: retried"
    with refused(Reason.BAD_TOKEN):
        hub.connect(first).GetStatus()
    for other in ("two", ""):
        with refused(Reason.JOIN_CODE_USED):
            public.JoinHost(request_id=other, **fields)


def test_rotating_keeps_a_turn_going_and_revoking_cuts_it_at_once(hub, remote):
    api = hub.api
    session = api.CreateSession(harness="fake", host_id=remote.name, folder=str(remote.project)).session
    turn = api.SendPrompt(session_id=session.id, text=script({"shell": "true"}, {"shell": "false"})).turn
    approval, tokens = api.wait_approval(session.id), [remote.home.node_token.read()]

    hub.trussctl("host", "rotate", remote.name)
    wait_for(lambda: remote.home.node_token.read() not in tokens, "the node to take up its new token")
    tokens.append(remote.linked().home.node_token.read())
    hub.trussctl("approval", "allow", approval.id)
    wait_for(lambda: api.wait_approval(session.id).id != approval.id, "the turn to go on")

    api.RevokeHost(host_id=remote.name)
    assert (api.turn(turn).state, remote.host.online) == (turn_pb2.TURN_STATE_INTERRUPTED, False)
    assert not api.ListApprovals(session_id=session.id).approvals
    for token in tokens:
        with refused(Reason.BAD_TOKEN):
            hub.connect(token).GetStatus()
    with refused(Reason.HOST_OFFLINE, "was revoked"):
        api.ListFolders(host_id=remote.name)

    hub.trussctl("host", "remove", remote.name)
    assert remote.host.state == host_pb2.HOST_STATE_REMOVED and remote.name not in hub.trussctl("host", "list").stdout
    assert "was revoked" in hub.trussctl("session", "log", session.id).stdout
    with refused(Reason.HOST_REMOVED):
        api.SendPrompt(session_id=session.id, text="more")
    assert api.AddHost(name=remote.name).host.id != session.host_id


@pytest.mark.slow
@pytest.mark.parametrize("how", [["revoke"], ["rotate", "--code"]], ids=" ".join)
def test_a_node_whose_token_is_refused_stops_its_work_and_can_join_again(hub, remote, how):
    api, place = hub.api, {"host_id": remote.name, "folder": str(remote.project)}
    session, child = api.CreateSession(harness="fake", **place).session, remote.root / "child"
    turn = api.SendPrompt(
        session_id=session.id, text=script({"deaf": True}, {"child": str(child)}, {"wait_for": "-"})
    ).turn
    api.OpenTerminal(command=["sleep", "600"], **place)
    wait_for(child.exists, "the agent's command")
    at_work = [process.pid for process in psutil.Process(remote.node.pid).children()]
    assert len(at_work) >= 2

    with promises.tidy([*at_work, int(child.read_text())], [remote.node.pid]):
        hub.trussctl("host", *how, remote.name)
    ended = api.turn(turn)
    assert ended.state == turn_pb2.TURN_STATE_INTERRUPTED and "was revoked" in ended.error
    told = hub.trussctl("session", "send", session.id, "Later", "--detach").stderr
    assert ("was revoked" if how == ["revoke"] else "has to join again") in told and "offline" not in told
    assert "offline" not in hub.trussctl("session", "show", session.id).stdout

    remote.logs("refused this node's token")
    assert (
        "takes that up by itself"
        in remote.truss_node("join", api.RotateHost(host_id=remote.name).invitation.code).stderr
    )
    wait_for(lambda: "echo: Later" in api.items(session.id)[-1].text, "the chat to go on")
    assert api.OpenTerminal(command=["true"], **place).terminal.id


def test_a_hosts_labels_are_merged_with_those_that_it_got_meanwhile(hub):
    hub.api.AddHost(name="labelled", labels=["old", "gpu", "meanwhile"])
    edit = {"labels": {"values": ["gpu", "EU"]}, "seen_labels": {"values": ["old", "gpu"]}}
    assert hub.api.UpdateHost(host_id="labelled", **edit).host.labels == ["gpu", "eu", "meanwhile"]


def test_a_copy_of_a_node_is_told_so_and_a_node_cannot_act_for_another_host(hub, remote, new_remote):
    copy = new_remote()
    shutil.copytree(remote.home.root, copy.home.root, symlinks=True, ignore=shutil.ignore_patterns("logs"))
    copy.node = copy._spawn("truss-node")
    copy.logs(f"Another node (pid {remote.node.pid}) is linked as {remote.name}")
    assert remote.host.node_pid == remote.node.pid

    session = hub.api.CreateSession(harness="fake", folder=str(hub.project)).session
    digest = hub.api.PutAttachment(session_id=session.id, name="a", data=b"private").attachment.digest
    as_node = hub.connect(remote.home.node_token.read())
    with refused(Reason.NOT_FOUND):
        next(as_node.ReadBody(session_id=session.id, digest=digest))
    with refused(Reason.UNSUPPORTED, "hub's own machine"):
        hub.api.RevokeHost(host_id="local")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("127.0.0.1:4041", "127.0.0.1:4041"),
        ("Desk.example:4041", "https://desk.example:4041"),
        ("http://10.0.0.1:4041/", "http://10.0.0.1:4041"),
        ("HTTPS://truss.example", "https://truss.example:443"),
        ("[fd00::1]:4041", "https://[fd00::1]:4041"),
    ],
)
def test_only_loopback_goes_without_tls_unasked(text, expected):
    assert str(Target.parse(text)) == expected and Target.parse(expected) == Target.parse(text)


@given(st.text() | st.binary().map(lambda data: "truss1_" + data.hex()))
def test_any_text_is_a_code_or_is_refused_by_name(text):
    with pytest.raises(TrussError, match="not a whole join code"):
        read_code(text)


def test_a_node_of_0_1_0_is_told_how_to_upgrade_and_so_are_clients_until_it_has(hub, new_remote):
    box = new_remote()
    assert box.truss_node("join", "--no-run", box.invite()).returncode == 0
    with refused(Reason.VERSION_MISMATCH, "To upgrade it, run on that host: curl "):
        dial_as_0_1_0(hub, box.home.node_token.read())
    command = box.host.upgrade.command
    assert command.startswith("curl -fsS -k --pinnedpubkey ") and command.endswith("/agent/install.sh | sh")
    assert "Truss 0.1.0, link protocol 1" in box.host.upgrade.advice
    listed = hub.trussctl("host", "list")
    assert "needs an upgrade" in listed.stdout and command in listed.stderr
    assert command in hub.trussctl("doctor", check=False).stdout

    assert not box.start_node().host.HasField("upgrade")
    with refused(Reason.VERSION_MISMATCH):
        dial_as_0_1_0(hub, box.home.node_token.read())
    assert box.host.online and not box.host.HasField("upgrade")


def test_a_revoked_host_no_longer_needs_an_upgrade(hub, new_remote):
    box = new_remote()
    assert box.truss_node("join", "--no-run", box.invite()).returncode == 0
    with refused(Reason.VERSION_MISMATCH):
        dial_as_0_1_0(hub, box.home.node_token.read())
    assert box.host.HasField("upgrade")
    hub.api.RevokeHost(host_id=box.name)
    assert not box.host.HasField("upgrade")
