"""Tells from a project's files which dev servers it has, and how each is given a port. All of this blocks."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from truss_agent.features.worktrees.preview_tables import MOST_PREVIEWS, port_variable
from truss_agent.features.worktrees.toolchains import ASIDE, node_manager, python_runner, scripts_in, text_of

_PORT = "--port $PORT"
_SCRIPTS = ("dev", "start:dev", "develop", "serve", "start")
# By how a script's last command begins: what follows it. Those that would listen on every address are told not to.
_NODE_SERVERS = {
    r"vite( dev| serve)?( -.*)?$|vitepress dev|react-router dev|remix vite:dev": f"{_PORT} --strictPort",
    r"next( dev\b|( -.*)?$)": f"{_PORT} --hostname 127.0.0.1",
    r"(astro|nuxt|nuxi|wrangler|rsbuild) dev|ng serve|gatsby develop|docusaurus start": _PORT,
    r"webpack serve|webpack-dev-server|vue-cli-service serve|parcel (?!build|watch)": f"{_PORT} --host 127.0.0.1",
    r"eleventy .*--serve": "--port=$PORT",
}
_BEFORE_PROGRAM = re.compile(r"^(?:(?:\w+=\S*|cross-env|npx) +)*")
# An app that is made with one of these reads PORT by custom.
_NODE_FRAMEWORKS = {"express", "fastify", "koa", "hono", "@nestjs/core", "@hapi/hapi"}
_PYTHON_MODULES = ("app", "main", "wsgi", "server", "app/__init__", "app/main")
_PYTHON_APP = re.compile(r"^( *)(\w+)(?:: *\w+)? *= *(?:\w+\.)?(Flask|FastAPI)\(", re.MULTILINE)
# By a file that only such a project has.
_OTHER_SERVERS = {
    "bin/rails": "bin/rails server --binding 127.0.0.1 --port $PORT",
    "artisan": "php artisan serve --port=$PORT",
    "hugo.toml": "hugo server --port $PORT",
}


def dev_commands(root: Path, subfolders: list[str]) -> dict[str, str]:
    """By name, with the likeliest page first. It looks at the top, in those subfolders, and in those of `apps`."""
    apps = [f"apps/{path.name}" for path in sorted(root.glob("apps/*/")) if path.name.isprintable()]
    below = [name for name in (*subfolders, *apps) if not ASIDE.fullmatch(name)]
    found = list(zip(("web", "assets"), filter(None, (_backend(root, root), _node(root, root))), strict=False))
    for finder in (_node, _backend):
        for name in below:
            if command := finder(root / name, root):
                found.append((_name_for(Path(name).name), f"cd {shlex.quote(f'./{name}')} && {command}"))
    distinct: dict[str, tuple[str, str]] = {}
    for name, command in found:
        distinct.setdefault(port_variable(name), (name, command))
    return dict(list(distinct.values())[:MOST_PREVIEWS])


def _name_for(folder: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "-", folder).strip("-")
    return (name if name[:1].isalpha() else f"app-{name}".rstrip("-"))[:30]


def _node(folder: Path, root: Path) -> str:
    scripts, manager = scripts_in(folder / "package.json"), node_manager(folder) or node_manager(root) or "npm"
    names = [name for name in _SCRIPTS if name in scripts]
    for name in names:
        last = _BEFORE_PROGRAM.sub("", re.split(r"&&|;", scripts[name])[-1].strip())
        if last.startswith("react-scripts start"):
            return f"HOST=127.0.0.1 {manager} run {name}"
        if flags := next((flags for pattern, flags in _NODE_SERVERS.items() if re.match(pattern, last)), ""):
            return f"{manager} run {name} {'-- ' if manager == 'npm' else ''}{flags}"
    return f"{manager} run {names[0]}" if names and _NODE_FRAMEWORKS & _dependencies(folder) else ""


def _dependencies(folder: Path) -> set[str]:
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        return set(map(str, json.loads(text_of(folder / "package.json")).get("dependencies", ())))
    return set()


def _backend(folder: Path, root: Path) -> str:
    others = (command for name, command in _OTHER_SERVERS.items() if (folder / name).is_file())
    if ":phoenix," in text_of(folder / "mix.exs"):
        return "mix phx.server"
    if "jekyll" in text_of(folder / "Gemfile") and (folder / "_config.yml").is_file():
        return f"bundle exec jekyll serve {_PORT}"
    return next(_python(folder, root), "") or next(others, "")


def _python(folder: Path, root: Path) -> Iterator[str]:
    up = "../" * len(folder.relative_to(root).parts)
    python = python_runner(folder) or re.sub(r"^\.venv", f"{up}.venv", python_runner(root)) or "python3"
    if "django" in text_of(folder / "manage.py"):
        yield f"{python} manage.py runserver 127.0.0.1:$PORT"
    for path in _PYTHON_MODULES:
        module = path.removesuffix("/__init__").replace("/", ".")
        for indent, variable, kind in _PYTHON_APP.findall(text_of(folder / f"{path}.py")):
            if kind == "Flask":
                yield f"{python} -m flask --app {module} run --reload {_PORT}"
            elif not indent:
                yield f"{python} -m uvicorn {module}:{variable} --reload {_PORT}"
