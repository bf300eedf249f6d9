"""GitHub's own command, pinned: it gives Truss the login, and takes the fake for a GitHub."""

import asyncio
import json
import os
import tempfile
from urllib.parse import urlsplit

import pytest

from tests.support import pinned
from tests.support.forges.github import GitHubWorld
from tests.support.forges.world import ME, TEAMMATE
from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.repository import Head, Wording
from truss_agent.machine.git.runner import Git
from truss_api.v1.forge_pb2 import Forge

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("github")]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GitHubWorld(tmp_path_factory.mktemp("github")) as made:
        yield made


@pytest.fixture
async def socket_path(world):
    """gh speaks plain HTTP only through a socket, and then sends all of its requests there."""

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(world.url).port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    with tempfile.TemporaryDirectory() as short:
        async with await asyncio.start_unix_server(relay, f"{short}/gh"):
            yield f"{short}/gh"


class Gh:
    def __init__(self, world, home, socket_path):
        self.world, self.host, self.folder = world, urlsplit(world.url).netloc, home / ".config/gh"
        self.folder.mkdir(parents=True)
        (self.folder / "config.yml").write_text(json.dumps({"version": "1", "http_unix_socket": socket_path}))
        path = os.pathsep.join([str(pinned.program("gh").parent), os.defpath])
        self.env = {"HOME": str(home), "PATH": path, "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
        self.sign_in()

    def sign_in(self):
        token = {"oauth_token": self.world.token()}
        (self.folder / "hosts.yml").write_text(json.dumps({self.host: {"user": ME, "users": {ME: token}} | token}))

    async def __call__(self, *arguments):
        # For its own requests, it looks for a login under the host's name without the port.
        env = self.env | {"GH_HOST": self.host, "GH_ENTERPRISE_TOKEN": self.world.token()}
        program, pipe = pinned.program("gh"), asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(program, *arguments, env=env, cwd="/", stdout=pipe, stderr=pipe)
        out, err = await child.communicate()
        assert child.returncode == 0, (err.decode(), self.world.front.faults)
        return json.loads(out)


@pytest.fixture
def gh(world, tmp_path, socket_path):
    return Gh(world, tmp_path, socket_path)


@pytest.fixture
async def forges(world, gh):
    made = Forges(lambda: gh.env | {"GH_TOKEN": "for-another-host"})
    made.define([Forge(url=world.url, kind=world.forge.kind, name=world.forge.name)])
    yield made
    await made.close()


async def test_truss_works_with_the_login_of_gh_and_gh_reads_what_it_did(world, gh, forges, tmp_path):
    login = await forges.who(await forges.forge_at(world.url))
    assert (login.user, login.source, login.problem) == (ME, "gh", "")

    other_side = world.create_repository()
    commit = other_side.push("topic", {"a": "a\n"}, by=ME)
    git = Git(other_side.clone_to(tmp_path / "checkout").path).unconfined()
    repository = await forges.repository(git, await forges.address_of(git, "origin"))
    world.expire_token()
    gh.sign_in()
    number = await repository.open_pull(Head(other_side.path, "topic"), "main", Wording("Add a", "Why", draft=True))
    other_side.report_job(commit, "test", "failed")
    other_side.post_status(commit, "outside", "success")
    other_side.protect(approvals=1)

    fields = "title,body,isDraft,headRefOid,mergeStateStatus,reviewDecision,statusCheckRollup"
    seen = await gh("pr", "view", str(number), "--repo", other_side.path, "--json", fields)
    jobs = {
        job.get("name") or job["context"]: job.get("conclusion") or job["state"] for job in seen["statusCheckRollup"]
    }
    assert seen | {"statusCheckRollup": jobs} == {
        "title": "Add a",
        "body": "Why",
        "isDraft": True,
        "headRefOid": commit,
        "mergeStateStatus": "BLOCKED",
        "reviewDecision": "REVIEW_REQUIRED",
        "statusCheckRollup": {"test": "FAILURE", "outside": "SUCCESS"},
    }
    permission = await gh("api", f"repos/{other_side.path}/collaborators/{TEAMMATE}/permission")
    assert permission["permission"] == "write"
