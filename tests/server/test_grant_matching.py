import os
import shutil
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1.common_pb2 import TOOL_KIND_EDIT, TOOL_KIND_EXECUTE, TOOL_KIND_READ, ToolCall
from truss_api.v1.grant_pb2 import Grant
from truss_server.chat.grants.matching import check_pattern, covering, suggest
from truss_server.chat.grants.shell import simple_commands


def runs(command, *patterns):
    grants = [Grant(tool_kind=TOOL_KIND_EXECUTE, pattern=pattern) for pattern in patterns]
    return bool(covering(grants, ToolCall(kind=TOOL_KIND_EXECUTE, command={"text": command}), "/p"))


def edits(pattern, *paths, root="/p"):
    return bool(
        covering([Grant(tool_kind=TOOL_KIND_EDIT, pattern=pattern)], ToolCall(kind=TOOL_KIND_EDIT, paths=paths), root)
    )


@pytest.mark.parametrize(
    "command",
    ["git status", " git\t'status' \n", "git status 2>&1", "git status && pytest", "pytest -k 'a; b' | git status"],
)
def test_a_command_made_only_of_granted_parts_is_covered(command):
    assert runs(command, "git status", "pytest *")


@pytest.mark.parametrize(
    "command",
    [
        *(f"git status{join}rm -rf x" for join in (";", " && ", " || ", " | ", " & ", "\n", "\r", " #\n", " \\\n;")),
        *(f"pytest {word}" for word in ("$(rm x)", "`rm x`", '"$(rm x)"', "<(rm x)", "$X", "${X:=y}", "$'\\n'")),
        *("pytest > x", "pytest >> ~/.bashrc", "pytest < x", "pytest <<E\n$(rm x)\nE", "pytest &", "pytest 'open"),
        *(
            "PATH=/tmp pytest",
            "(pytest)",
            "./pytest",
            "pytest2",
            "git status --porcelain",
            "git",
            "",
            "pytest() { x; }",
        ),
    ],
)
def test_anything_more_or_less_certain_is_asked_about(command):
    assert not runs(command, "git status", "pytest *")


def test_always_allow_never_widens_a_command():
    def patterns(command):
        return suggest(ToolCall(kind=TOOL_KIND_EXECUTE, command={"text": command}), "/p")

    assert patterns("make test && git commit -m 'a b'") == ["make test", "git commit -m 'a b'"]
    assert patterns("rm *") == patterns("rm $X") == []
    assert not runs("rm a b", *patterns("rm '*'"))


def test_paths_are_matched_inside_the_project_and_dot_files_need_naming():
    assert edits("src/**", "/p/src/a/b.py") and edits("/etc/hosts", "/etc/hosts") and edits(".env", "/p/.env")
    assert edits("**", "/[p]/a", root="/[p]")
    for path in ("/p/../etc/passwd", "/p2/a", "a", "/p/.git/hooks/pre-commit", "/p/.env"):
        assert not edits("**", "/p/fine", path)
    assert not edits("**")
    assert not covering([Grant(tool_kind=TOOL_KIND_READ, pattern="**")], ToolCall(kind=TOOL_KIND_EDIT), "/p")


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [(TOOL_KIND_EXECUTE, "a; b"), (TOOL_KIND_EXECUTE, "*"), (TOOL_KIND_EDIT, "../**"), (TOOL_KIND_EDIT, " "), (0, "x")],
)
def test_a_pattern_that_could_not_mean_what_it_says_is_refused(kind, pattern):
    with refused(Reason.INVALID):
        check_pattern(kind, pattern)


PIECES = [
    *("aa", " bb", " cc", " ", "\t", "\n", ";", " && ", "|", " 2>&1", "''", '"x y"', "'$(cc)'", " -f=1", "';'"),
    *("'", '"', "\\", "#", "$", "(", ")", "`", "&", "{", "}", "=", "!", "\r", "é"),
]
# Bash finds no program, and calls this in place of each. One write a command, so that a pipeline's do not mix.
RECORDER = 'command_not_found_handle() { local line; printf -v line "%q " "$@"; echo "$line" >> "$LOG"; }\n'


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES[:15] * 4 + PIECES[15:]), max_size=7))
def test_bash_runs_exactly_the_commands_that_were_read(tmp_path_factory, pieces):
    line = "aa" + "".join(pieces)
    commands = simple_commands(line)
    assume(commands)
    folder = tmp_path_factory.mktemp("bash")

    def recorded(script, name):
        env = {"PATH": str(folder), "LOG": str(folder / name), "LANG": os.environ.get("LANG", "C")}
        subprocess.run([shutil.which("bash"), "-c", RECORDER + script], env=env, cwd=folder, capture_output=True)
        return sorted((folder / name).read_text().splitlines())

    read = recorded("\n".join(" ".join(map(str, command)) for command in commands), "read")
    ran = recorded(line, "ran")
    assert set(ran) <= set(read) if "||" in line else ran == read
