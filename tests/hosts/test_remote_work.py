"""All that a node does works as well on another host, over TLS."""

import json

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.pi import PiRig
from tests.support.cards import new_project
from tests.support.fake_agent import script
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1 import session_pb2, token_pb2


@pytest.mark.slow
def test_real_pi_with_the_tap_and_tools_and_files_git_and_a_terminal(hub, new_remote, model):
    box = new_remote()
    rig, project = PiRig(box, model), new_project(box.project)
    box.join().api = api = hub.api
    chat = Chat(rig, host_id=box.name, tap=True, approval_mode=session_pb2.APPROVAL_MODE_ALL)
    attachment = api.PutAttachment(session_id=chat.id, name="notes.txt", data=b"from afar").attachment
    steps = [*rig.shell("echo made > made.txt"), *rig.truss("post_report", title="From the box"), Step("Done.")]
    chat.run(model.script("far", *steps), attachments=[attachment])

    assert [bool(call.exchange_id) for call in chat.calls] == [True] * 3
    assert "From the box" in [entry.title for entry in api.ListFeed().entries]
    assert [path.read_bytes() for path in box.home.node.rglob("notes.txt")] == [b"from afar"]
    there = {"host_id": box.name, "root": project.root}
    assert "made.txt" in str(api.GetGitStatus(**there))
    assert "made" in "".join(map(str, api.ReadFile(**there, path="made.txt")))
    terminal = api.OpenTerminal(host_id=box.name, folder=project.root).terminal
    api.WriteTerminal(host_id=box.name, terminal_id=terminal.id, data=b"echo $HOME; exit\n")
    output = b"".join(each.output.data for each in api.ReadTerminal(host_id=box.name, terminal_id=terminal.id))
    assert bytes(box.user_home) in output


def test_vitals_show_each_sessions_own_processes(hub, remote):
    api = hub.api
    busy, calm = (
        api.CreateSession(harness="fake", host_id=remote.name, folder=str(remote.project)).session for _ in "ab"
    )
    api.wait_turn(api.SendPrompt(session_id=calm.id, text="hello").turn)
    api.SendPrompt(session_id=busy.id, text=script({"run": "(setsid sleep 601 &); yes '\x1b[2J' >/dev/null"}))

    def trees():
        found = {tree.session_id: tree for tree in api.GetVitals(host_id=remote.name).sessions}
        return found if any(p.name == "yes" and p.cpu_percent for t in found.values() for p in t.processes) else None

    found = wait_for(trees, "the busy session's processes")
    depths = {process.name: process.depth for process in found[busy.id].processes}
    assert (depths["sleep"], depths["yes"] > 0, found[calm.id].process_count) == (0, True, 1)
    assert found[busy.id].memory == sum(process.memory for process in found[busy.id].processes)
    shown = hub.trussctl("top", remote.name, env={"COLUMNS": "150"}).stdout
    assert "sleep 601" in shown and r"\x1b[2J" in shown and "\x1b" not in shown
    api.CloseSession(session_id=busy.id)

    vitals = api.GetVitals(host_id=remote.name)
    now = vitals.history[-1]
    assert 0 < now.memory_used < now.memory_size == remote.host.memory_size
    assert (len(vitals.core_percents), vitals.disks[0].mount) == (remote.host.cpu_count, "/")
    assert remote.name in hub.trussctl("top", env={"COLUMNS": "150"}).stdout
    wait_for(lambda: [t.session_id for t in api.GetVitals(host_id=remote.name).sessions] == [calm.id], "one to be left")


def test_metrics_need_a_token_and_logs_are_json(hub):
    url, viewer = f"{hub.home.web_url.read()}/metrics", hub.api.CreateToken(name="m", role=token_pb2.ROLE_VIEWER)

    def get(token):
        return httpx.get(url, headers={"authorization": f"Bearer {token}"}, trust_env=False)

    wait_for(lambda: hub.api.ListHostLoads().loads[0].samples, "a first sample")
    assert [get(token).status_code for token in ("wrong", hub.home.node_token.read())] == [401, 403]
    families = {family.name: family.samples for family in text_string_to_metric_families(get(viewer.secret).text)}
    local = hub.api.ListHosts().hosts[0]
    assert {s.labels["host"]: s.value for s in families["truss_host_online"]}[local.name] == 1
    assert local.memory_size in [sample.value for sample in families["truss_host_memory_size_bytes"]]
    records = [json.loads(line) for line in (hub.home.logs / "hub.log").read_text().splitlines()]
    assert {"level": "INFO", "host": local.id}.items() <= next(
        r for r in records if "is online" in r["message"]
    ).items()
    assert all("time" in record for record in records)
