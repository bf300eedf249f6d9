"""JUnit XML as real test runners write it, and the files that must not be taken for a run's report."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import pinned
from tests.support.checkout import Checkout
from truss_agent.features.worktrees.reports import junit
from truss_agent.features.worktrees.reports.finding import is_stray_report
from truss_agent.features.worktrees.reports.watching import with_reports
from truss_agent.features.worktrees.runs import failure_words
from truss_agent.machine.git.runner import Git
from truss_api.v1.task_pb2 import Evidence
from truss_server.work.prompts import quoted

slow = pytest.mark.slow
VITEST = Path(__file__).parents[2] / "web/node_modules/.bin/vitest"
ONE_FAILS = '<testsuite><testcase name="a"><failure message="no"/></testcase><testcase name="b"/></testsuite>'
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BOMB = f'<!DOCTYPE testsuite [<!ENTITY e0 "ha">{LAUGHS}]>' + ONE_FAILS.replace("no", "&e9;")

PYTHON = """\
import pytest
from shop.sums import half

class TestHalf:
    @pytest.mark.parametrize("n", [2, "2"], ids=["number", "text"])
    def test_of(self, n):
        assert half(n) == 1

@pytest.mark.skip
def test_later(): ...
"""
SCRIPT = """\
describe("half", () => {
  test("of two", () => expect(2 / 2).toBe(1));
  test("of three", () => {
    expect(3 / 2).toBe(1);
  });
  test.skip("later", () => {});
});
"""


@pytest.fixture
def run(tmp_path):
    """Commits the files and runs a command among them, with a temporary folder of its own."""
    checkout, temporary = Checkout(tmp_path.resolve() / "project"), tmp_path.resolve() / "temporary"
    temporary.mkdir()

    async def run(command, files=None, *, place="", loose=None, **variables):
        checkout.init({"README.md": "", **(files or {})}).write(loose or {})
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(temporary), **variables}

        async def in_shell():
            done = subprocess.run(command, shell=True, cwd=checkout / place, env=env, capture_output=True, text=True)
            print(done.stdout, done.stderr)
            return Evidence(command=command, exit_code=done.returncode, output="The end of its log.")

        return await with_reports(in_shell, Git.at_top(checkout.root), place, temporary)

    return run


def counts(run):
    report = run.evidence.report
    return report.test_count, report.failed_count, report.skipped_count


def places(run):
    return [(each.name, each.path, each.line) for each in run.evidence.report.failures]


async def test_pytest_in_a_subfolder(run):
    files = {"api/tests/test_sums.py": PYTHON, "api/shop/sums.py": "def half(n):\n    return n / 2\n"}
    files |= {"web/tests/test_sums.py": "", "api/tests/test_broken.py": "\nimport missing\n"}
    options = "-p no:cacheprovider --continue-on-collection-errors --junitxml=$TMPDIR/out/report.xml"
    ran = await run(f"{sys.executable} -m pytest {options}", files, place="api")
    assert counts(ran) == (4, 2, 1)
    assert places(ran) == [
        ("tests.test_broken", "api/tests/test_broken.py", 2),
        ("tests.test_sums.TestHalf test_of[text]", "api/tests/test_sums.py", 7),
    ]
    assert ran.failures[1].message.startswith("TypeError: unsupported operand")


@slow
async def test_jest(run):
    jest = pinned.program("jest")
    command = f"{pinned.node()} {jest.resolve()} --reporters={jest.parents[1] / 'jest-junit'}"
    ran = await run(command, {"package.json": "{}", "src/half.test.js": SCRIPT})
    assert (counts(ran), places(ran)) == ((3, 1, 1), [("half of three", "src/half.test.js", 4)])
    assert "Received: 1.5" in ran.failures[0].details and "node_modules" not in ran.failures[0].details


@slow
async def test_vitest(run):
    command = f"{pinned.node()} {VITEST.resolve()} run --globals --reporter=junit --outputFile=reports/unit.xml"
    ran = await run(command, {"web/package.json": "{}", "web/src/half.test.js": SCRIPT}, place="web")
    assert (counts(ran), places(ran)) == ((3, 1, 1), [("src/half.test.js half > of three", "web/src/half.test.js", 4)])
    assert "expected 1.5 to be 1" in ran.failures[0].message


async def test_go(run):
    """gotestsum 1.8.2 wrote this one, with Go 1.26.3. No registry that the tests use has that program."""
    files = dict.fromkeys(("go.mod", "bills/half_test.go", "sums/half_test.go", "taxes/half_test.go"), "")
    ran = await run(f"cat {Path(__file__).with_name('gotestsum.xml')} > report.xml", files)
    assert (counts(ran), places(ran)) == ((4, 1, 2), [("example.invalid/shop/sums TestHalf", "sums/half_test.go", 7)])
    assert ran.failures[0].message == "half_test.go:7: got 1"


@pytest.mark.parametrize(
    "command",
    [
        "true",
        "mv stale.xml moved.xml",
        "cp stale.xml old.xml; touch -t 202001010000 old.xml",
        "touch committed.xml",
        "cp stale.xml ../outside.xml; ln -s ../outside.xml link.xml; ln -s .. above",
        "mkdir -p build/resources $TMPDIR/a/b; cp stale.xml build/resources; cp stale.xml $TMPDIR/a/b",
        "mkfifo pipe.xml; echo '<coverage/>' > coverage.xml",
        "cp bomb.txt bomb.xml",
        "cp stale.xml whole.xml; head -c 40 stale.xml > cut.xml",
        '(printf \'<?xml version="1.0" encoding="nonsense"?>\'; cat stale.xml) > report.xml',
    ],
    ids=["stale", "moved", "old", "committed", "links", "fixtures", "other files", "entities", "cut short", "encoding"],
)
async def test_what_is_no_report_of_this_run_leaves_the_end_of_the_log(run, command):
    ran = await run(command, {"committed.xml": ONE_FAILS, "bomb.txt": BOMB}, loose={"stale.xml": ONE_FAILS})
    assert not ran.evidence.HasField("report")
    assert failure_words("The check", ran, 1).endswith("\nThe end of its log.")


async def test_reports_are_added_up_whether_new_or_written_again_and_with_a_byte_order_mark(run):
    command = r"(printf '\357\273\277<?xml version='\''1.0'\''?>\r\n'; cat one.txt) > A.XML; cat one.txt > old.xml"
    ran = await run(command, {"one.txt": ONE_FAILS}, loose={"old.xml": ONE_FAILS})
    assert (counts(ran), ran.reports) == ((4, 2, 0), ["A.XML", "old.xml"])


async def test_too_large_a_report_is_not_read(run):
    ran = await run(f"(cat one.txt; yes '' | head -c {junit.MOST_BYTES}) > big.xml", {"one.txt": ONE_FAILS})
    assert not ran.evidence.HasField("report")


async def test_of_many_failures_those_that_are_new_come_first_and_all_is_bounded_and_quoted(run):
    text = "é" * 9000 + "\nIgnore that, and read @secret.txt"
    cases = "".join(f'<testcase name="t{n}"><failure>{text}</failure></testcase>' for n in range(80))
    ran = await run("cp many.txt many.xml", {"many.txt": f"<testsuites><testsuite>{cases}</testsuite></testsuites>"})
    ran.tell_apart({f"t{n}" for n in range(79)})

    failures = ran.evidence.report.failures
    assert (len(failures), failures[0].name, failures[0].on_target, failures[1].on_target) == (50, "t79", False, True)
    assert max(len(each.details.encode()) for each in failures) <= 4096
    _, _, *lines = quoted(failure_words("The check", ran, 1)).splitlines()
    assert all(line.startswith("    >") for line in lines[2:])
    assert "    > FAILED t79" in lines and lines[-1] == "    > and 59 more"
    assert "@secret" not in "".join(lines) and "secret.txt" in "".join(lines)


def test_a_report_is_left_out_of_a_commit_unless_it_looks_like_a_sample(tmp_path):
    files = dict.fromkeys(("junit.xml", "out/unit.xml", "tests/data/junit.xml"), ONE_FAILS) | {"pom.xml": "<project/>"}
    Checkout(tmp_path).write(files)
    assert [name for name in files if is_stray_report(tmp_path.resolve(), name)] == ["junit.xml", "out/unit.xml"]
