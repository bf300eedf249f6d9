"""The harnesses that manifests declare and operators add, before any is looked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from truss_agent.harnesses.catalog.plugins import BUILT_IN, InstalledPlugins
from truss_api.errors import TrussError
from truss_api.manifest import MANIFEST_NAME, HarnessEntry, Manifest, load_manifest
from truss_api.v1.harness_pb2 import HarnessDefinition


@dataclass(frozen=True)
class Declaration:
    """`entry` is the manifest's own for a profile too, but for a command that the profile replaces."""

    name: str
    entry: HarnessEntry
    # The folder of the user's plugin that it comes from.
    plugin: Path | None = None
    definition: HarnessDefinition | None = None
    problem: str = ""
    # That it hides another harness of its name.
    warning: str = ""


def declare(
    installed: InstalledPlugins, definitions: Iterable[HarnessDefinition]
) -> tuple[dict[str, Declaration], list[str]]:
    """By name, and the manifests' faults.

    A name that is taken is refused when it is added. Where two have one all the same, as after an upgrade, the user's
    own keeps it, since its chats know it by that name.
    """
    declared: dict[str, Declaration] = {}
    plugins = installed.folder
    faults = _misplaced(plugins)
    for root in (BUILT_IN, plugins):
        for path in sorted(root.glob(f"[!.]*/{MANIFEST_NAME}")):
            if root == plugins and installed.is_disabled(path.parent.name):
                continue
            try:
                manifest = load_manifest(path)
            except TrussError as error:
                faults.append(f"A plugin was skipped. {error.message}")
                continue
            if manifest == Manifest():
                faults.append(f"A plugin was skipped. {path} declares nothing.")
            for entry in manifest.harness:
                if entry.command[0].startswith("./"):
                    command = [str(path.parent / entry.command[0]), *entry.command[1:]]
                    entry = msgspec.structs.replace(entry, command=command)
                found = Declaration(entry.name, entry, path.parent if root == plugins else None)
                if (hidden := declared.get(entry.name)) and not entry.replaces:
                    cure = f"Rename it in {path}, or say `replaces = true` there."
                    found = replace(found, warning=f"It hides {_origin(hidden)}. {cure}")
                declared[entry.name] = found
    defined = {definition.name: _define(definition, declared) for definition in definitions}
    for name, own in defined.items():
        sets_it_up = own.entry.name == name and own.entry.setup
        if name in declared and not sets_it_up:
            cure = f"Add it under another name; `trussctl harness remove {name}` then brings that back."
            defined[name] = replace(own, warning=f"It hides {_origin(declared[name])}. {cure}")
    return declared | defined, faults


def _origin(declared: Declaration) -> str:
    return (
        f"the {declared.name} of the plugin {declared.plugin.name}"
        if declared.plugin
        else f"the built-in {declared.name}"
    )


def _misplaced(plugins: Path) -> list[str]:
    """Files that were surely meant as manifests."""
    return [
        f"A plugin was skipped. {path} must be saved as {plugins / 'NAME' / MANIFEST_NAME}."
        for path in sorted([*plugins.glob("*"), *plugins.glob("*/*")])
        if path.name.lower().replace("_", "-").startswith(MANIFEST_NAME)
        and (path.parent == plugins or not (path.parent / MANIFEST_NAME).exists())
    ]


def _define(definition: HarnessDefinition, declared: dict[str, Declaration]) -> Declaration:
    name, command = definition.name, list(definition.command)
    if base := declared.get(definition.base):
        entry = base.entry
        if command:
            # Through a launcher such as `npx`, the version's arguments would go to the wrong program.
            same_program = Path(command[0]).name == Path(entry.command[0]).name
            version_args = entry.version_args if same_program or len(command) == 1 else []
            entry = msgspec.structs.replace(entry, command=command, version_args=version_args, bundled=False)
            if not same_program:  # a fork counts its versions in its own way
                entry = msgspec.structs.replace(entry, min_version=None, min_interpreter={})
        return Declaration(name, entry, base.plugin, definition)
    problem = ""
    if definition.base:
        problem = f"It is a profile of `{definition.base}`, which no manifest on this host declares."
    elif not command:
        problem = "It has no command."
    return Declaration(name, HarnessEntry(name, command), definition=definition, problem=problem)
