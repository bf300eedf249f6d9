import os
from pathlib import Path

from truss_agent.machine.sandbox.policy import resolved


def test_paths_are_resolved_as_the_system_resolves_each(tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    for name, target in {"link": "real", "real/up": "..", "root": "/", "loop": "loop", "gone": "nowhere/x"}.items():
        (tmp_path / name).symlink_to(target)
    names = ("real", "inner", "link", "up", "root", "loop", "gone", "missing", "..", ".", "")
    for path in ("/", "/tmp", "relative", *(f"{tmp_path}/{first}/{second}" for first in names for second in names)):
        assert resolved([path]) == {Path(os.path.realpath(path))}, path
