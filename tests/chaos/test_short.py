import subprocess
import sys

import pytest

from tests.chaos.__main__ import check_flat
from tests.chaos.faults import LETHAL, PASSING


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_each_kind_of_fault_breaks_no_promise(pytestconfig):
    command = [sys.executable, "-m", "tests.chaos", "--faults", "10"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(name in done.stdout.splitlines()[-1] for name in (*PASSING, *LETHAL))


def test_a_soak_notices_a_leak():
    with pytest.raises(AssertionError, match=r"^descriptors grew"):
        check_flat([{"MB": 100, "descriptors": number, "processes": 2} for number in range(20)])
