"""Packages that a diff starts to depend on. Another version of one is not new, but another source for it is."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from truss_agent.features.worktrees.pointers.blobs import Edit, line_with, pointer
from truss_agent.features.worktrees.pointers.documents import parsed, part_of, strings_of, table_of
from truss_api.v1.reading_pb2 import Pointer

# A package's name, and where it comes from if that is not its registry.
Dependency = tuple[str, str]
Reader = Callable[[str, str], Iterator[Dependency]]

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:@\s*(\S+))?")
_URL = re.compile(r"(?:-e\s+|--editable[ =]|--(?:extra-)?index-url[ =]|-i\s+)?([a-z+]+://\S+)")
_REVISION = re.compile(r"#.*|@[^/@]*$")
_NPM_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_CARGO_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")


class _NotValid(Exception):
    pass


def is_manifest(path: str) -> bool:
    return _kind_of(path) is not None


def new_dependencies(edits: list[Edit]) -> Iterator[Pointer]:
    """One that only moves between two manifests is not new."""
    known: dict[str, set[Dependency]] = defaultdict(set)
    now: list[tuple[Edit, str, list[Dependency]]] = []
    for edit in edits:
        if old := _kind_of(edit.change.old_path):
            known[old[0]].update(map(_identity, _listed(old[1], edit.change.old_path, edit.old) or ()))
        if new := _kind_of(edit.change.path):
            listed = _listed(new[1], edit.change.path, edit.new)
            if listed is None:
                yield pointer(Pointer.KIND_NOT_EXAMINED, edit.change, "It is not valid, so its packages are not known")
            now.append((edit, new[0], listed or []))
    for edit, registry, listed in now:
        for name, source in listed:
            if _identity((name, source)) not in known[registry]:
                known[registry].add(_identity((name, source)))
                text = f"Depends on {name or 'packages'}" + (f" from {source}" if source else "")
                line = line_with(edit.new, f'"{name}"', name) if name else line_with(edit.new, source)
                yield pointer(Pointer.KIND_DEPENDENCY, edit.change, text, line)


def _listed(reader: Reader, path: str, text: str) -> list[Dependency] | None:
    try:
        return list(reader(path, text))
    except _NotValid:
        return None


def _identity(dependency: Dependency) -> Dependency:
    """Without what tells only its version: a Go module's major one, and a source's revision."""
    name, source = dependency
    return re.sub(r"[/.]v\d+$", "", name).lower(), _REVISION.sub("", source)


def _document(path: str, text: str) -> object:
    if (document := parsed(path, text)) is None:
        raise _NotValid
    return document


def _requirements(lines: list[str]) -> Iterator[Dependency]:
    for line in map(str.strip, lines):
        if url := _URL.match(line):
            yield "", url[1]
        elif named := _REQUIREMENT.match(line):
            yield re.sub(r"[-_.]+", "-", named[1]).lower(), named[2] or ""


def _tabled(table: dict[str, object]) -> Iterator[Dependency]:
    """Of a TOML table whose keys are names. One from a folder of the project's own is left out."""
    for name, wish in table.items():
        if part_of(wish, "path") is None and part_of(wish, "workspace") is None:
            yield str(part_of(wish, "package") or name), str(part_of(wish, "git") or part_of(wish, "url") or "")


def _python_tables(*tables: dict[str, object]) -> Iterator[Dependency]:
    for name, source in (each for table in tables for each in _tabled(table) if each[0] != "python"):
        yield from _requirements([f"{name} @ {source}" if source else name])


def _pyproject(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    lists = [
        *(part_of(document, *keys) for keys in (("project", "dependencies"), ("build-system", "requires"))),
        *table_of(document, "project", "optional-dependencies").values(),
        *table_of(document, "dependency-groups").values(),
        *table_of(document, "tool", "pdm", "dev-dependencies").values(),
        part_of(document, "tool", "uv", "dev-dependencies"),
    ]
    yield from _requirements([line for each in lists for line in strings_of(each)])
    poetry = table_of(document, "tool", "poetry")
    groups = [table_of(group, "dependencies") for group in (poetry, *table_of(poetry, "group").values())]
    yield from _python_tables(
        *groups, table_of(poetry, "dev-dependencies"), table_of(document, "tool", "uv", "sources")
    )


def _setup_cfg(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    lists = [part_of(document, "options", "install_requires"), *table_of(document, "options.extras_require").values()]
    return _requirements([line for each in lists if isinstance(each, str) for line in each.split("\n")])


def _pipfile(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    return _python_tables(table_of(document, "packages"), table_of(document, "dev-packages"))


def _package_json(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    for name, wish in (each for table in _NPM_TABLES for each in table_of(document, table).items()):
        if not str(wish).startswith(("workspace:", "file:", "link:", "portal:")):
            is_a_source = re.search(r"[:/]", str(wish)) and not str(wish).startswith("catalog:")
            yield name, str(wish) if is_a_source else ""


def _composer_json(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    return ((name, "") for table in ("require", "require-dev") for name in table_of(document, table) if "/" in name)


def _cargo(path: str, text: str) -> Iterator[Dependency]:
    document = _document(path, text)
    for part in (document, part_of(document, "workspace"), *table_of(document, "target").values()):
        yield from (each for table in _CARGO_TABLES for each in _tabled(table_of(part, table)))
    yield from _tabled(table_of(document, "patch", "crates-io"))


def _go_mod(_: str, text: str) -> Iterator[Dependency]:
    block = ""
    for line in text.split("\n"):
        words = line.partition("//")[0].split()
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
            continue
        match [block, *words] if block else words:
            case ["require", name, _] if "// indirect" not in line:
                yield name, ""
            case ["replace", name, *rest] if "=>" in rest[:-1]:
                source = rest[rest.index("=>") + 1]
                yield from [] if source.startswith(".") else [(name, source)]


def _matching(pattern: str) -> Reader:
    """For a manifest that is a program. The pattern's groups make up a name."""
    return lambda _, text: ((":".join(found.groups()), "") for found in re.finditer(pattern, text, re.MULTILINE))


_KINDS: tuple[tuple[str, str, Reader], ...] = (
    (r"pyproject\.toml", "python", _pyproject),
    (r"setup\.cfg", "python", _setup_cfg),
    (r"Pipfile", "python", _pipfile),
    (r".*requirements.*\.(txt|in)", "python", lambda _, text: _requirements(text.split("\n"))),
    (r"package\.json", "npm", _package_json),
    (r"composer\.json", "composer", _composer_json),
    (r"Cargo\.toml", "cargo", _cargo),
    (r"go\.mod", "go", _go_mod),
    (r"Gemfile|.*\.gemspec", "ruby", _matching(r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)""")),
    (r"pom\.xml", "maven", _matching(r"<dependency>\s*<groupId>([^<]+)</groupId>\s*<artifactId>([^<]+)<")),
    (r"build\.gradle(\.kts)?", "maven", _matching(r"""^[ \t]*\w+[ (]+["']([\w.-]+):([\w.-]+)""")),
)


def _kind_of(path: str) -> tuple[str, Reader] | None:
    """Its registry, and how to read it. Any file in a folder named `requirements` is a list of them."""
    file = PurePosixPath(path)
    if "node_modules" in file.parts:
        return None
    name = f"requirements-{file.name}" if file.parent.name == "requirements" else file.name
    return next(((registry, reader) for pattern, registry, reader in _KINDS if re.fullmatch(pattern, name)), None)
