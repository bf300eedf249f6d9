"""What every harness does alike: the real, pinned programs, through a real hub and node, against the scripted model.

Harnesses are slow to start, so each has one stack, and one chat that the cases share unless they need their own.
"""

import contextlib

import psutil
import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.manual import CAPABILITIES
from tests.harnesses.rigs.all import RIGS
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack
from truss_api.v1 import session_pb2
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK, SANDBOX_LEVEL_UNSPECIFIED

# Each harness at the default level, and three with the network shut off too.
CASES = {name: (name, SANDBOX_LEVEL_UNSPECIFIED) for name in RIGS} | {
    f"{name}-network": (name, SANDBOX_LEVEL_NETWORK) for name in ("claude", "pi", "mm")
}


@pytest.fixture(scope="package")
def rig(request, tmp_path_factory):
    name, level = request.param
    stack = Stack(tmp_path_factory.mktemp(name).resolve(), strict=True)
    with ScriptedModel() as model, contextlib.closing(stack):
        rig = RIGS[name](stack, model)
        rig.sandbox = level
        stack.start()
        rig.shared_chat = Chat(rig)
        yield rig


def pytest_generate_tests(metafunc):
    capability, present = getattr(metafunc.function, "needs", (None, True))
    costly = getattr(metafunc.function, "costly", False)
    quick = {"pi"} if costly else {name for name, rig in RIGS.items() if not rig.slow}
    harnesses = [
        pytest.param(case, id=label, marks=[pytest.mark.xdist_group(label), *[pytest.mark.slow] * (label not in quick)])
        for label, case in CASES.items()
        if label in RIGS or not getattr(metafunc.function, "at_one_level", False)
        if capability is None or CAPABILITIES[case[0]][capability] == present
    ]
    metafunc.parametrize("rig", harnesses, indirect=True, scope="package")


@pytest.fixture(autouse=True)
def tidy_up(rig):
    """What a test leaves behind must not fail the next."""
    yield
    for session in rig.stack.api.ListSessions().sessions:
        if session.id != rig.shared_chat.id or session.state != session_pb2.SESSION_STATE_IDLE:
            Chat(rig, session).close()
    print(rig.stack.output())


@pytest.fixture
def chat(rig):
    return rig.shared_chat


@pytest.fixture
def end_daemons(rig):
    """Codex's terminal installs one in its HOME, which outlives it."""
    yield
    for process in psutil.process_iter(["exe"]):
        if (process.info["exe"] or "").startswith(f"{rig.stack.user_home}/"):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
