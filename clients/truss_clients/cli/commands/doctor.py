"""doctor."""

import asyncio
import itertools
import json
import os
import shutil
import sqlite3
import urllib.request
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import typer

from truss_api import __version__, limits
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.sqlite import sqlite_problem
from truss_api.v1.forge_pb2 import GetForgeLoginsRequest
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import HOST_STATE_JOINED, Host
from truss_api.v1.network_pb2 import GetNetworkRequest
from truss_api.v1.project_pb2 import Project
from truss_clients.cli.daemons import STATUS_SECONDS, read_status
from truss_clients.cli.report import AsJson
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint, other_hub
from truss_clients.host_words import upgrade_advice
from truss_clients.lines import Tone
from truss_clients.literal import literal_line
from truss_clients.queries import all_harnesses, all_projects, hosts_by_id
from truss_clients.sandbox_words import host_support

Result = Literal["ok", "absent", "warn", "fail"]
_TONES: dict[Result, Tone] = {"ok": "plain", "absent": "dim", "warn": "warning", "fail": "bad"}
TOO_LITTLE_SPACE = 50 * limits.MIB


class Finding(NamedTuple):
    check: str
    result: Result
    detail: str


async def doctor(as_json: AsJson = False) -> None:
    """Check the installation, and say how to mend what is wrong.

    The exit status is 1 if a check fails. A harness that is not installed is no failure.

    $ trussctl doctor
    """
    home = Home.locate()
    findings = [] if other_hub(home) else list(_check_home(home))
    try:
        async for finding in _check_hub():
            findings.append(finding)
    except TrussError as error:
        findings.append(Finding("hub", "fail", error.message))
    width = max(len(finding.check) for finding in findings)
    for finding in findings:
        if as_json:
            screen.print(json.dumps(finding._asdict()))
        else:
            screen.print(
                literal_line(f"{finding.result:<7}{finding.check:<{width}}  {finding.detail}"), _TONES[finding.result]
            )
    if any(finding.result == "fail" for finding in findings):
        raise typer.Exit(1)


def _check_home(home: Home) -> Iterator[Finding]:
    existing = next(folder for folder in (home.root, *home.root.parents) if folder.exists())
    token = home.operator_token.path
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        yield Finding("home", "fail", f"{existing} is not a folder that you can write to. Set TRUSS_HOME to one.")
    elif token.exists() and token.stat().st_mode & 0o077:
        yield Finding("home", "warn", f"Other users may be able to read {token}. Run `chmod 600` on it.")
    else:
        yield Finding("home", "ok", f"{home.root}{'' if existing == home.root else ' (not made yet)'}")
    problem = sqlite_problem()
    yield Finding("sqlite", "fail" if problem else "ok", problem or sqlite3.sqlite_version)
    free = shutil.disk_usage(existing).free
    if free < limits.SPOOL:
        result: Result = "fail" if free < TOO_LITTLE_SPACE else "warn"
        yield Finding("disk", result, f"Only {limits.describe_size(free)} is free at {existing}. Make room.")
    else:
        yield Finding("disk", "ok", f"{limits.describe_size(free)} free")


async def _check_hub() -> AsyncIterator[Finding]:
    endpoint = Endpoint.from_environment()
    status = await read_status(endpoint)
    yield Finding("hub", "ok", f"pid {status.hub_pid} at {status.grpc_address}")
    for problem in status.problems:
        yield Finding("hub", "fail", problem)
    if status.node_pid:
        yield Finding("node", "ok", f"pid {status.node_pid}")
    else:
        yield Finding("node", "fail", "It is not linked to the hub. Run `trussctl up`; it logs to logs/node.log.")
    if endpoint.home:
        yield _check_ui(status.web_url)
    async with Client(endpoint, patient=False) as client:
        previews = await _check_previews(client)
        hosts = await hosts_by_id(client)
        harnesses = await all_harnesses(client)
        projects = await all_projects(client)
        online = [host for host in hosts.values() if host.online and not host.pool_id]
        logins = await asyncio.gather(*(_check_forges(client, host, projects) for host in online))
    for finding in previews:
        yield finding
    versions = {"the hub": status.version} | {
        f"host {host.name}": host.version for host in hosts.values() if host.online
    }
    if others := [f"{name} is {version}" for name, version in versions.items() if version != __version__]:
        advice = "After an upgrade, run `trussctl down` and `trussctl up`; on another host, the installer again."
        yield Finding("versions", "warn", f"trussctl is {__version__}, but {' and '.join(others)}. {advice}")
    else:
        yield Finding("versions", "ok", f"{__version__} throughout")
    for host in hosts.values():
        if host.HasField("upgrade"):
            yield Finding(f"host {host.name}", "fail", upgrade_advice(host))
        elif not host.online and not host.local and host.state == HOST_STATE_JOINED:
            yield Finding(f"host {host.name}", "warn", "It is offline. Its node logs to logs/node.log in its home.")
        if host.online and host.HasField("sandbox"):
            yield _check_sandbox(host)
    for finding in itertools.chain(*logins):
        yield finding
    for harness in (each for each in harnesses if hosts[each.host_id].local or _is_meant_to_run(each)):
        yield _check_harness(harness, hosts[harness.host_id])
    if not any(harness.available for harness in harnesses):
        yield Finding("harnesses", "warn", "None can run. Install one, then run `trussctl harness rescan`.")


async def _check_previews(client: Client) -> list[Finding]:
    try:
        network = (await client.call(client.network.GetNetwork, GetNetworkRequest())).network
    except TrussError as error:
        return [] if error.reason is Reason.FORBIDDEN else [Finding("previews", "warn", error.message)]
    if network.preview_problem:
        return [Finding("previews", "warn", network.preview_problem)]
    return [Finding("previews", "ok", ", ".join(route.preview_url for route in network.routes if route.open))]


async def _check_forges(client: Client, host: Host, projects: Iterable[Project]) -> list[Finding]:
    """A missing login is no failure, since Truss works without a forge."""
    roots = [each.path for project in projects for each in project.checkouts if each.host_id == host.id]
    if host.local:
        roots += [str(folder) for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()][:1]
    where = "" if host.local else f" on {host.name}"
    try:
        answer = await client.call(client.tickets.GetForgeLogins, GetForgeLoginsRequest(host_id=host.id, roots=roots))
    except TrussError as error:
        return [] if error.reason is Reason.FORBIDDEN else [Finding(f"forges{where}", "warn", error.message)]
    return [
        Finding(each.forge.name + where, "warn", each.problem)
        if each.problem
        else Finding(each.forge.name + where, "ok", f"{each.user} at {each.forge.url}, from {each.source}")
        for each in answer.logins
    ]


def _check_sandbox(host: Host) -> Finding:
    support = host.sandbox
    result: Result = "warn" if support.problem or host.unconfined else "ok"
    if not (support.levels or host.unconfined):
        result = "fail"
    return Finding("sandbox" if host.local else f"sandbox on {host.name}", result, host_support(host))


def _check_ui(url: str) -> Finding:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=STATUS_SECONDS):
            return Finding("ui", "ok", url)
    except OSError as error:
        return Finding("ui", "fail", f"{url} gave {error}. In a checkout, build it with `make ui`.")


def _is_meant_to_run(harness: Harness) -> bool:
    """It is installed; or it is a profile that lacks something else, such as a variable."""
    return bool(harness.path or (harness.definition.base and not harness.install_command))


def _check_harness(harness: Harness, host: Host) -> Finding:
    name = harness.name if host.local else f"{harness.name} on {host.name}"
    if not harness.available:
        detail = f"Install it with: {harness.install_command}" if harness.install_command else harness.problem
        return Finding(name, "warn" if harness.path or harness.HasField("definition") else "absent", detail)
    found = f"{harness.version} at {harness.path}" if harness.version else harness.path
    keys = f"inherits {', '.join(harness.inherited_keys) or 'no keys'}"
    return Finding(name, "warn" if harness.warning else "ok", "; ".join(filter(None, (found, keys, harness.warning))))
