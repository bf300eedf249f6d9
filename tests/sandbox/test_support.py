"""A node tries the sandbox as it starts, and never fails open."""

import contextlib
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, new_project
from tests.support.fake_agent import script
from tests.support.refusal import refused
from tests.support.stack import SCRIPTS, Stack
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_OFF

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="these mechanisms are Linux's")]

REFUSING = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
# It runs what follows `--`, in no sandbox at all.
PRETENDING = '#!/bin/sh\nwhile [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done; shift; exec "$@"\n'


class WithoutLandlock(Stack):
    def command_of(self, program):
        return [Path(sys.executable), Path(__file__).with_name("without_landlock.py"), SCRIPTS / program]


@contextlib.contextmanager
def started(kind, root, bwrap):
    with contextlib.closing(kind(root.resolve(), strict=True)) as stack:
        (stack.bin / "bwrap").unlink()
        (stack.bin / "bwrap").write_text(bwrap)
        (stack.bin / "bwrap").chmod(0o755)
        fake_agent.install(stack.start().api)
        yield stack


def escapes(stack, *options):
    """Whether a chat can write in the person's home."""
    stack.trussctl("run", "-H", "fake", *options, script({"run": "(: >~/escaped); true"}))
    return (stack.user_home / "escaped").exists()


def test_where_bubblewrap_is_not_allowed_landlock_holds_files_and_network_is_refused(tmp_path):
    with started(Stack, tmp_path, REFUSING) as stack:
        support = stack.api.ListHosts().hosts[0].sandbox
        assert (support.mechanism, support.levels) == ("Landlock", [SANDBOX_LEVEL_FILES])
        assert not escapes(stack)
        refusal = stack.trussctl("run", "-H", "fake", "--sandbox", "network", "hello", check=False).stderr
        assert ("uid map: Permission denied" in refusal, "user namespaces" in refusal) == (True, True)


def test_where_nothing_holds_no_agent_starts_until_an_operator_says_so(tmp_path):
    with started(WithoutLandlock, tmp_path, PRETENDING) as stack:
        assert stack.api.ListHosts().hosts[0].sandbox.levels == []
        refusal = stack.trussctl("run", "-H", "fake", "hello", check=False).stderr
        assert ("did not confine a trial" in refusal, "trussctl host unconfined" in refusal) == (True, True)
        assert not stack.api.ListSessions().sessions

        stack.trussctl("host", "unconfined")
        assert escapes(stack)
        assert stack.api.ListSessions().sessions[0].sandbox == SANDBOX_LEVEL_OFF


def test_when_the_sandbox_stops_working_git_is_not_run_where_an_agent_was_confined(tmp_path):
    with started(WithoutLandlock, tmp_path, REFUSING) as stack:
        stack.kill_node()
        bwrap = stack.bin / "bwrap"
        bwrap.write_text(f'#!/bin/sh\nexec {shutil.which("bwrap")} "$@"\n')
        stack.start_node()
        project, untouched = new_project(stack.project), new_project(tmp_path / "untouched")
        stack.trussctl("run", "-H", "fake", "hello")
        stack.kill_node()
        bwrap.write_text(REFUSING)
        stack.start_node()

        with refused(Reason.SANDBOX_UNAVAILABLE, "start a chat there with `--sandbox off`"):
            stack.api.GetGitStatus(root=project.root)
        stack.api.GetGitStatus(root=untouched.root)
        stack.trussctl("run", "-H", "fake", "--sandbox", "off", "hello")
        stack.api.GetGitStatus(root=project.root)

        stack.trussctl("host", "unconfined")
        WorktreeChat.start(stack, untouched, GOOD_WORK).merge()
