"""Records what a release's commands give: `python -m tests.releases.record VERSION COMMIT`."""

import argparse
import contextlib
import gzip
import io
import json
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
from pathlib import Path

from tests.releases.scenario import play
from tests.support.stack import SCRIPTS, Stack

RECORD = "given.json.gz"
_PROGRAMS = ("trussctl", "truss-hub", "truss-node", "mm")
_PACKAGE_FOLDERS = ("proto", "server", "agent", "clients")


def install(commit, folder):
    """That commit's programs, on today's libraries. Returns the folder that has them."""
    source = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[2], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        archive.extractall(folder / "source", filter="data")
    # No command reads the web UI, but `doctor` looks for one.
    (app,) = folder.glob("source/server/truss_server/**/web/__init__.py")
    app.with_name("static").mkdir()
    (app.with_name("static") / "index.html").write_text("<!doctype html>")
    venv.create(folder, symlinks=True)
    paths = [*(folder / "source" / name for name in _PACKAGE_FOLDERS), sysconfig.get_path("purelib")]
    Path(sysconfig.get_path("purelib", vars={"base": folder}), "release.pth").write_text("\n".join(map(str, paths)))
    for name in _PROGRAMS:
        program = folder / "bin" / name
        program.write_text((SCRIPTS / name).read_text().replace(sys.executable, str(folder / "bin/python")))
        program.chmod(0o755)
    return folder / "bin"


def write_record(version, scripts=SCRIPTS):
    with tempfile.TemporaryDirectory() as root, contextlib.closing(Stack(Path(root).resolve())) as stack:
        stack.scripts = scripts
        record = play(stack).record
    text = json.dumps(record, indent=1, ensure_ascii=False)
    Path(__file__).with_name(version).joinpath(RECORD).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("commit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        write_record(arguments.version, install(arguments.commit, Path(place).resolve()))
