"""`trussctl init` proposes a project's settings from what it has."""

import json
import tomllib

import pytest

from tests.support.cards import Card
from tests.support.checkout import Checkout
from truss_agent.features.worktrees.dev_commands import dev_commands
from truss_agent.features.worktrees.toolchains import commands_for
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK, EVIDENCE_KIND_SETUP


def package(**scripts):
    return json.dumps({"scripts": scripts})


PROJECTS = {
    "npm": (
        {"package.json": "\ufeff" + package(test="jest", lint="eslint .", dev="vite"), "package-lock.json": "{}"},
        ["npm ci"],
        ["npm run lint", "CI=true npm run test"],
    ),
    "scripts that are no checks": (
        {"package.json": package(test='echo "Error: no test specified"', lint="eslint --fix ."), "bun.lock": ""},
        ["bun install --frozen-lockfile"],
        [],
    ),
    "a pnpm workspace": (
        {"package.json": package(check="tsc"), "pnpm-lock.yaml": "", "web/package.json": package(test="vitest")},
        ["pnpm install --frozen-lockfile"],
        ["pnpm run check"],
    ),
    "yarn 1": ({"package.json": "{broken", "yarn.lock": "# v1"}, ["yarn install --frozen-lockfile"], []),
    "yarn 4": ({"package.json": "[]", "yarn.lock": "__metadata:\n"}, ["yarn install --immutable"], []),
    "uv beside a front end": (
        {
            "uv.lock": 'name = "pytest"\nname = "mypy-extensions"\nname = "ruff"\n',
            "my web/package.json": package(test="vitest"),
            "my web/package-lock.json": "{}",
            "examples/go.mod": "",
        },
        ["(cd './my web' && npm ci)", "uv sync --locked"],
        ["cd './my web' && CI=true npm run test", "uv run ruff check", "uv run pytest"],
    ),
    "poetry": ({"poetry.lock": 'name = "pytest"\r\n'}, ["poetry install"], ["poetry run pytest"]),
    "pip": (
        {"requirements.txt": "flask\n", "requirements-dev.txt": "pytest>=8\n"},
        ["python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -r requirements-dev.txt"],
        [".venv/bin/python -m pytest"],
    ),
    "cargo": ({"Cargo.toml": "", "Cargo.lock": ""}, [], ["cargo test --locked"]),
    "bundler": ({"Gemfile": "", "spec/a_spec.rb": ""}, ["bundle install"], ["bundle exec rspec"]),
    "go with a Makefile": (
        {"go.mod": "", "Makefile": "setup := no\n.PHONY: deps\ninstall:\n\tcp a /bin\nlint test: build\n\tgo test\n"},
        ["go mod download"],
        ["make lint", "make test"],
    ),
    "nothing": ({"README": ""}, [], []),
}


@pytest.mark.parametrize(("files", "setup", "checks"), PROJECTS.values(), ids=PROJECTS)
def test_commands_follow_from_the_projects_files(tmp_path, files, setup, checks):
    Checkout(tmp_path).write(files)
    found = commands_for(tmp_path, sorted(path.name for path in tmp_path.iterdir() if path.is_dir()))
    assert (found.setup, found.checks) == (setup, checks)


SERVERS = {
    "vite": (
        {"package.json": package(dev="tsc && NODE_ENV=dev vite --open", start="vite preview")},
        {"web": "npm run dev -- --port $PORT --strictPort"},
    ),
    "a workspace": (
        {
            "package.json": package(dev="turbo dev"),
            "pnpm-lock.yaml": "",
            "apps/shop/package.json": package(dev="next dev --turbo"),
            "apps/2 admin/package.json": package(start="react-scripts start"),
            "examples/package.json": package(dev="vite"),
        },
        {
            "app-2-admin": "cd './apps/2 admin' && HOST=127.0.0.1 pnpm run start",
            "shop": "cd ./apps/shop && pnpm run dev --port $PORT --hostname 127.0.0.1",
        },
    ),
    "express": (
        {"package.json": json.dumps({"scripts": {"start": "node ."}, "dependencies": {"express": "5"}})},
        {"web": "npm run start"},
    ),
    "a library": ({"package.json": package(dev="vite build --watch", start="next start")}, {}),
    "django with assets": (
        {"manage.py": "import django", "uv.lock": "", "package.json": package(dev="vite"), "yarn.lock": ""},
        {
            "web": "uv run python manage.py runserver 127.0.0.1:$PORT",
            "assets": "yarn run dev --port $PORT --strictPort",
        },
    ),
    "a flask factory": (
        {"app/__init__.py": "def create_app():\r\n    app = Flask(__name__)\r\n", "requirements.txt": "flask"},
        {"web": ".venv/bin/python -m flask --app app run --reload --port $PORT"},
    ),
    "fastapi behind a front end": (
        {"api/main.py": "api = FastAPI()", "requirements.txt": "", "site/package.json": package(dev="astro dev")},
        {
            "site": "cd ./site && npm run dev -- --port $PORT",
            "api": "cd ./api && ../.venv/bin/python -m uvicorn main:api --reload --port $PORT",
        },
    ),
    "rails": ({"bin/rails": ""}, {"web": "bin/rails server --binding 127.0.0.1 --port $PORT"}),
}


@pytest.mark.parametrize(("files", "commands"), SERVERS.values(), ids=SERVERS)
def test_previews_follow_from_them_too(tmp_path, files, commands):
    Checkout(tmp_path).write(files)
    found = dev_commands(tmp_path, sorted(path.name for path in tmp_path.iterdir() if path.is_dir()))
    assert list(found.items()) == list(commands.items())


@pytest.fixture
def project(project):
    project.git("rm", "-q", "truss.toml")
    project.commit({".gitignore": ".env*\nbuilt\n", "a [b]/keep": ""})
    return project


@pytest.mark.slow
def test_what_init_writes_sets_up_and_checks_a_card(api, shared_stack, project):
    shared_stack.link("make")
    project.commit({"Makefile": "setup:\n\tcp .env built\ntest:\n\tgrep -q KEY built && test -f a*/.env.test\n"})
    project.write({".env": "KEY=1\n", "a [b]/.env.test": "", "built": ""})
    assert not api.GetRepository(folder=project.root).has_settings
    assert "make test" in shared_stack.trussctl("init", "--dry-run", cwd=project.path).stdout
    assert project.git("status", "--short") == ""

    done = shared_stack.trussctl("init", cwd=project / "a [b]")
    assert "commit truss.toml .worktreeinclude" in done.stderr
    assert tomllib.loads((project / "truss.toml").read_text()) == {"setup": "make setup", "checks": ["make test"]}
    assert api.GetRepository(folder=project.root).has_settings

    project.commit({})
    card = Card.add(shared_stack, project, "echo new > work.txt").ready()
    passed = [each.kind for each in card.evidence if each.passed]
    assert passed[:2] == [EVIDENCE_KIND_SETUP, EVIDENCE_KIND_CHECK]


@pytest.mark.parametrize("name", ["truss.toml", "Truss.toml"])
def test_init_overwrites_nothing(api, shared_stack, project, name):
    project.write({name: "retries = 1\n"})
    before = project.contents()
    assert "left as it is" in shared_stack.trussctl("init", "-C", project.root).stderr
    api.InitProject(folder=project.root, write=True, files=[{"name": "truss.toml", "text": "retries = 2"}])
    assert project.contents() == before


def test_an_edited_proposal_is_written_only_if_it_is_valid(api, project):
    def write(name, text):
        return api.InitProject(folder=project.root, write=True, files=[{"name": name, "text": text}])

    for name, text, reason in (("truss.toml", "check = []", Reason.BAD_MANIFEST), ("../x", "x", Reason.INVALID)):
        with pytest.raises(TrussError) as refusal:
            write(name, text)
        assert refusal.value.reason == reason
    assert project.git("status", "--short") == ""
    write("truss.toml", 'harness = "pi"\n')
    project.commit({})
    assert api.GetRepository(folder=project.root).harness == "pi"
