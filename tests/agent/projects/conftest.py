"""One hub and node for each module, started by a user whose git is set up as awkwardly as can be."""

import contextlib

import grpc
import pytest

from tests.support import fake_agent
from tests.support.checkout import Checkout
from tests.support.stack import Stack
from truss_api.errors import TrussError

GIT_CONFIG = """
[user]
    useConfigOnly = true
[color]
    ui = always
    diff = always
    grep = always
[core]
    quotePath = false
    splitIndex = true
    logAllRefUpdates = always
    pager = false
[diff]
    external = false
    noprefix = true
    mnemonicPrefix = true
    suppressBlankEmpty = true
    renames = copies
    context = 9
[status]
    showUntrackedFiles = no
    renames = copies
    aheadBehind = false
[grep]
    patternType = perl
    fullName = true
[log]
    showSignature = true
    decorate = full
[submodule]
    recurse = true
[i18n]
    logOutputEncoding = ISO-8859-1
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack").resolve())
    (stack.user_home / ".gitconfig").write_text(GIT_CONFIG)
    inherited = {"GIT_DIR": f"{stack.root}/decoy", "GIT_INDEX_FILE": f"{stack.root}/index", "GIT_DIFF_OPTS": "-u0"}
    with contextlib.closing(stack):
        stack.start_hub()
        stack.start_node(**inherited)
        fake_agent.install(stack.api)
        yield stack
    assert "Traceback" not in stack.output(), stack.output()


@pytest.fixture
def api(stack):
    return stack.api


@pytest.fixture
def project(tmp_path):
    return Checkout(tmp_path / "project")


@pytest.fixture
def refusal():
    """Calls an RPC that must fail, and gives "REASON: message"."""

    def call(method, **fields):
        with pytest.raises((TrussError, grpc.RpcError)) as caught:
            if isinstance(response := method(**fields), grpc.Call):
                list(response)
        error = caught.value if isinstance(caught.value, TrussError) else TrussError.from_rpc(caught.value)
        return f"{error.reason}: {error.message}"

    return call
