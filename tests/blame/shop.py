"""A project whose check fails while it has a file named `broken`, and which notes each commit that it is run on."""

import json

from tests.support.cards import new_project
from truss_api.v1 import task_pb2 as pb

KINDS = {
    pb.EVIDENCE_KIND_SETUP: "set-up",
    pb.EVIDENCE_KIND_CHECK: "check",
    pb.EVIDENCE_KIND_MERGE_CHECK: "merge",
    pb.EVIDENCE_KIND_TARGET_CHECK: "target",
}


class Shop:
    def __init__(self, folder, test="test ! -e broken", files=None, before=(), **settings):
        """`before` are checks that come before that one."""
        self._log = folder / "runs"
        self._log.touch()
        self.check = f"git rev-parse HEAD >> {self._log}; {test}"
        settings["checks"] = [*before, self.check]
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        self.project = new_project(folder / "project", {"truss.toml": text, **(files or {})})
        self.first = self.project.git("rev-parse", "HEAD")

    def runs_on(self, commit):
        return self._log.read_text().split().count(commit)

    def mend(self):
        self.project.git("rm", "--quiet", "broken")
        return self.project.commit({})


def failing_once(folder):
    """A test that fails each time that `folder/stumble` has been made, which is outside any checkout."""
    (folder / "stumble").touch()
    return f"! rm {folder}/stumble"


def story(evidence):
    return [f"{KINDS[each.kind]}{' again' * each.rerun} {'passes' if each.passed else 'fails'}" for each in evidence]
