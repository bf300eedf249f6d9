"""What the checks run, CI, dependencies, migrations and folding, on diffs that git makes."""

import json

import pytest

from truss_api.v1.reading_pb2 import FOLD_GENERATED, FOLD_LOCK_FILE, Pointer

MAKEFILE = """\
PYTHON := python3
.PHONY: test docs

test: lint
\t@$(PYTHON) tools/run_tests.py src/cart.py
\tnpm --prefix web test

lint:
\t./scripts/lint.sh

docs:
\tsh scripts/docs.sh
"""
SCRIPTS = {"test": "npm run unit", "unit": "node check.mjs", "dev": "vite"}
PYPROJECT = """\
[project]
version = "1"
dependencies = ["Flask>=2", "tomli_w; python_version < '3.11'"]

[tool.pytest.ini_options]
addopts = "-q"

[tool.ruff]
line-length = 100

[tool.mypy]
strict = true
"""
GO_MOD = "module shop\n\nrequire (\n\tgithub.com/a/money v1.2.0\n\tgithub.com/a/sys v0.1.0 // indirect\n)\n"


def package(**parts):
    return json.dumps({"version": "1", "scripts": SCRIPTS, "dependencies": {"react": "^18"}, **parts}, indent=2)


PROJECT = {
    "truss.toml": 'checks = ["make test", "grep -q good work.txt"]\n',
    "Makefile": MAKEFILE,
    "scripts/lint.sh": '#!/bin/sh\nruff check src/cart.py\n. "$(dirname "$0")/more.sh"\n',
    **dict.fromkeys(("scripts/more.sh", "scripts/docs.sh", "tools/run_tests.py", "web/check.mjs"), "# nothing\n"),
    **dict.fromkeys(("src/cart.py", "work.txt", "api/smoke.sh", "shop/migrations/0001_first.py"), "# nothing\n"),
    "web/package.json": package(),
    "pyproject.toml": PYPROJECT,
    "requirements.txt": "requests==2.0\n",
    "go.mod": GO_MOD,
    "Cargo.toml": '[dependencies]\nserde = "1"\n',
}
RUN = "0 Changes a file that the checks run"


def swapped(path, old, new):
    assert old in PROJECT[path]
    return path, PROJECT[path].replace(old, new)


def test_they_come_in_the_order_of_their_weight(examine):
    paths = ("db/migrate/2_add.rb", "requirements.txt", "conftest.py", "truss.toml", ".github/workflows/ci.yml")
    found = examine(PROJECT, dict.fromkeys(paths, "httpx\n")).pointers
    kinds = (Pointer.KIND_CI, Pointer.KIND_SETTINGS, Pointer.KIND_CHECKED_BY, Pointer.KIND_DEPENDENCY)
    assert [(each.kind, each.path) for each in found] == [
        *zip((*kinds, Pointer.KIND_MIGRATION), paths[::-1], strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (*swapped("Makefile", "test: lint", "test:"), "4 Changes what the checks run with make"),
        (*swapped("Makefile", "python3", "true"), "1 Changes what the checks run with make"),
        ("GNUmakefile", "test:\n\ttrue\n", "1 Changes what the checks run with make"),
        *((path, "exit 0\n", RUN) for path in ("scripts/lint.sh", "scripts/more.sh", "tools/run_tests.py")),
        *((path, "exit 0\n", RUN) for path in ("web/check.mjs", "api/smoke.sh")),
        (*swapped("web/package.json", "node check.mjs", "true"), "5 Changes what the checks run: the script unit"),
        ("web/package.json", package(jest={"testMatch": []}), "11 Changes settings of Jest"),
        (*swapped("pyproject.toml", "-q", "-k nothing"), "5 Changes settings of pytest"),
        (*swapped("pyproject.toml", "100", "200"), "8 Changes settings of Ruff"),
        ("setup.cfg", "[tool:pytest]\naddopts = --co\n", "1 Changes settings of pytest"),
        ("tests/conftest.py", "collect_ignore_glob = ['*']\n", "0 Adds settings of pytest"),
        (".gitlab-ci.yml", "test: {}\n", "0 Adds a file of CI"),
        (*swapped("pyproject.toml", '"Flask>=2"', '"Flask>=2", "httpx[http2]~=1"'), "3 Depends on httpx"),
        (*swapped("pyproject.toml", ">=2", " @ git+https://x.test/f"), "0 Depends on flask from git+https://x.test/f"),
        ("requirements/dev.txt", "\ufeff# tools\r\n-r base.txt\r\nruff==1\r\n", "3 Depends on ruff"),
        ("web/package.json", package(devDependencies={"left-pad": "1"}), "12 Depends on left-pad"),
        (*swapped("web/package.json", "^18", "npm:other@1"), "9 Depends on react from npm:other@1"),
        ("go.mod", f"{GO_MOD}require github.com/a/log v1.0.0\n", "7 Depends on github.com/a/log"),
        (
            *swapped("Cargo.toml", "\n", '\nrand = { version = "1" }\n'),
            "0 It is not valid, so its packages are not known",
        ),
        ("Cargo.toml", '[dev-dependencies]\nrand = { version = "1" }\n', "2 Depends on rand"),
        ("Gemfile", "# gem 'no'\ngem 'rails', '~> 8'\n", "2 Depends on rails"),
        ("shop/migrations/0001_first.py", "drop()\n", "0 Changes a migration that may have run already"),
        ("alembic/versions/ab12_tax.py", "add()\n", "0 Adds a migration"),
    ],
)
def test_it_is_flagged(pointers, path, text, expected):
    assert pointers(PROJECT, {path: text}, ["bash smoke.sh"], "api") == [f"{path}:{expected}"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        [swapped("Makefile", "sh scripts/docs.sh", "mkdocs build"), ("scripts/docs.sh", "exit 0\n")],
        [swapped("Makefile", ".PHONY: test docs", "# What CI runs.\n.PHONY: test docs lint")],
        [("src/cart.py", "x = 1\n"), ("work.txt", "good\n"), ("docs/migrations/2.0.md", "Hello\n")],
        [("web/package.json", package(version="2", scripts=SCRIPTS | {"dev": "x"}, dependencies={"react": "19"}))],
        [("web/package.json", package(dependencies={"ours": "workspace:*"}, devDependencies={"react": "18"}))],
        [swapped("pyproject.toml", "Flask>=2", "flask[async]>=3"), swapped("Cargo.toml", '"1"', '"2"')],
        [swapped("pyproject.toml", "strict = true", "strict = false")],
        [swapped("pyproject.toml", "tomli_w", 'requests", "tomli-w'), ("requirements.txt", None)],
        [swapped("go.mod", "money v1.2.0", "money/v2 v2.0.0\n\tgithub.com/a/text v1.0.0 // indirect")],
        [("shop/migrations/__init__.py", ""), (".github/ISSUE_TEMPLATE/bug.yml", "name: Bug\n")],
    ],
)
def test_it_is_not_flagged(pointers, change):
    assert pointers(PROJECT, dict(change)) == []


HEADER = "// Code generated by protoc. DO NOT EDIT.\n"
FOLDING = {
    ".gitattributes": "gen/** linguist-generated\ngo.sum -linguist-generated\n",
    **dict.fromkeys(("uv.lock", "go.sum", "gen/api.ts", "src/pay.go", "web/package.json"), "{}\n"),
    "src/api.pb.go": HEADER,
    "src/notes.go": 'package src\n\nconst note = "generated code: do not edit"\n',
}


def test_lock_files_and_what_the_target_calls_generated_are_folded(examine):
    change = {path: f"{FOLDING[path]}// more\n" for path in ("uv.lock", "go.sum", "gen/api.ts", "src/api.pb.go")}
    change |= {"gen/new.ts": "new\n", "web/yarn.lock": "react\n", "src/notes.go": "package src\n"}
    assert dict(examine(FOLDING, change).folds) == {
        **dict.fromkeys(("uv.lock", "web/yarn.lock"), FOLD_LOCK_FILE),
        **dict.fromkeys(("gen/api.ts", "gen/new.ts", "src/api.pb.go"), FOLD_GENERATED),
    }


@pytest.mark.slow
def test_an_agent_cannot_have_a_file_folded(examine):
    code = "".join(f"line {number}\n" for number in range(20))
    change = {
        ".gitattributes": "* linguist-generated\n",
        "src/pay.go": f"{HEADER}steal()\n",
        "src/new.go": f"{HEADER}hide()\n",
        "src/yarn.lock": "run()\n",
        "src/moved.ts": None,
        "gen/moved.ts": f"{code}more\n",
        "gen/conftest.py": "import os\n",
    }
    found = examine(FOLDING | {"src/moved.ts": code}, change)
    assert dict(found.folds) == {}
    assert [each.path for each in found.pointers] == [".gitattributes", "gen/conftest.py"]


@pytest.mark.slow
def test_many_of_one_kind_do_not_crowd_out_the_others(examine):
    before = {f"tests/test_{n}.py": f"def test_{n}():\n    assert {n} < x\n" for n in range(250)}
    found = examine(before, dict.fromkeys(before) | {"requirements.txt": "httpx\n"})
    assert (found.pointer_count, len(found.pointers), found.pointers[-1].text) == (251, 200, "Depends on httpx")
