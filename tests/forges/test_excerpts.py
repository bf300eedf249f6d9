"""The part of a log that an agent and a person are shown."""

from hypothesis import given, settings
from hypothesis import strategies as st

from truss_agent.features.pulls.excerpt import EXCERPT_BYTES, excerpt_of

MYPY = 'refunds.py:43: error: Returning Any from "refund_total"'


def test_an_actions_log_gives_the_step_that_failed_and_no_other():
    lines = [
        "##[group]Run pip install .",
        *(f"Collecting error-handling-{number}" for number in range(3000)),
        "##[endgroup]",
        "##[group]Run mypy billing",
        "##[endgroup]",
        f"\x1b[31m{MYPY}\x1b[0m",
        "##[error]Process completed with exit code 1.",
        "Post job cleanup.",
        "[command]/usr/bin/git config --unset-all http.extraheader",
    ]
    log = "\ufeff" + "".join(f"2026-03-01T10:00:00.1234567Z {line}\r\n" for line in lines)
    assert excerpt_of(log).split("\n") == ["Run mypy billing", MYPY, "##[error]Process completed with exit code 1."]


def test_a_gitlab_trace_loses_its_sections_and_its_cleaning_up():
    log = (
        "section_start:1:step_script\r\x1b[0K\x1b[36;1mExecuting the job script\x1b[0;m\n"
        "\x1b[32;1m$ pip install .\x1b[0;m\n10%\r50%\r100%\n"
        f"\x1b[32;1m$ mypy billing\x1b[0;m\n{MYPY}\n"
        "section_end:2:step_script\r\x1b[0Ksection_start:2:cleanup\r\x1b[0K\x1b[36;1mCleaning up project directory\n"
        "section_end:3:cleanup\r\x1b[0K\x1b[31;1mERROR: Job failed: exit code 1\n"
    )
    assert excerpt_of(log).split("\n") == ["$ mypy billing", MYPY, "ERROR: Job failed: exit code 1"]


def test_the_first_failure_is_kept_from_the_middle_of_a_long_step():
    passing = [f"tests/test_{number}.py ...." for number in range(5000)]
    excerpt = excerpt_of("\n".join(["$ pytest", *passing, "E   assert 999 == 1000", *passing, "1 failed in 3 s"]))
    assert excerpt.startswith("$ pytest\n…\n") and excerpt.endswith("1 failed in 3 s")
    assert "\nE   assert 999 == 1000\n" in excerpt
    assert excerpt.count("\n") < 30


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["error: ", "\x1b[", "\x1b]0;", "\r", "\n", "é" * 500, "\0", "$ "]) | st.text()))
def test_any_log_gives_plain_text_within_the_limit(pieces):
    excerpt = excerpt_of("".join(pieces) * 40)
    assert len(excerpt.encode()) <= EXCERPT_BYTES
    assert not set(excerpt) & set("\x1b\r\0")
