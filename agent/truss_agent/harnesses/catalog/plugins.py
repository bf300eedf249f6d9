"""The plugins in this host's folder, and which of them an operator has enabled."""

import contextlib
import hashlib
import re
import shlex
import shutil
from pathlib import Path

import msgspec
from send2trash import send2trash  # type: ignore[import-untyped]

from truss_agent import harnesses
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.text import valid_text
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.manifest import MANIFEST_NAME, NAME_PATTERN, TRUSS_TOOLS, Manifest, PanelEntry, load_manifest
from truss_api.v1.plugin_pb2 import AppPanel, Plugin

# Laid out as the folder of plugins is.
BUILT_IN = Path(harnesses.__file__).parent
_DISABLED = "disabled"


class InstalledPlugins:
    """A plugin that was put in the folder by hand has its harnesses at once. Its panels wait to be accepted."""

    def __init__(self, home: Home) -> None:
        self.folder = home.plugins
        # By name: the digest that was accepted, or "disabled". Outside the plugins, so that none can bring its own.
        self._choices = home.node / "plugins.json"

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"[!.]*/{MANIFEST_NAME}"))

    def is_disabled(self, name: str) -> bool:
        return self._read_choices().get(name) == _DISABLED

    def describe(self, name: str) -> Plugin:
        plugin = Plugin(name=valid_text(name), path=valid_text(str(self._path(name))))
        try:
            manifest = _read(self._path(name))
        except TrussError as error:
            plugin.problem = valid_text(error.message)
            return plugin
        plugin.harnesses.extend(entry.name for entry in manifest.harness)
        plugin.panels.extend(map(app_panel, manifest.panel))
        plugin.asks.extend(_asks(manifest))
        plugin.digest = hashlib.sha256("\n".join(plugin.asks).encode()).hexdigest()
        choice = self._read_choices().get(name)
        plugin.enabled = choice == plugin.digest or (choice != _DISABLED and not manifest.panel)
        return plugin

    def panel(self, name: str, panel: str) -> PanelEntry:
        plugin = self.describe(name)
        if not plugin.enabled:
            advice = plugin.problem or "Enable it in Settings, or with `trussctl plugin enable`."
            raise TrussError(
                Reason.FORBIDDEN, f"The plugin {name} is not enabled, or asks for more than it did. {advice}"
            )
        if entry := next((each for each in _read(self._path(name)).panel if each.name == panel), None):
            return entry
        raise TrussError(Reason.NOT_FOUND, f"The plugin {name} has no panel {panel[:80]!r}.")

    def add(self, source: Path) -> str:
        name = source.name
        if not re.match(NAME_PATTERN, name):
            raise TrussError(Reason.INVALID, "A plugin is named after its folder: letters, digits, '.', '_' and '-'.")
        if self.folder.resolve().is_relative_to(source):
            raise TrussError(Reason.INVALID, f"{source} holds Truss's own plugins. Name one plugin's folder.")
        self._require_free_names(name, _read(source))
        target, draft = self.folder / name, self.folder / f".{new_id()}"
        if source != target.resolve():
            try:
                shutil.copytree(source, draft, symlinks=True, ignore=shutil.ignore_patterns(".git"))
                self._choose(name, _DISABLED)
                if target.exists():
                    send2trash(target)
                draft.rename(target)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return name

    def set_enabled(self, name: str, digest: str | None) -> None:
        """None disables it."""
        plugin = self.describe(name)
        if digest is not None and plugin.problem:
            raise TrussError(Reason.BAD_MANIFEST, plugin.problem)
        if digest not in (None, plugin.digest):
            raise TrussError(Reason.FILE_CHANGED, f"What {name} asks for has changed. Read it again.")
        self._choose(name, digest or _DISABLED)

    def remove(self, name: str) -> None:
        path = self._path(name)
        path.unlink() if path.is_symlink() else send2trash(path)
        self._choose(name, None)

    def _require_free_names(self, plugin: str, manifest: Manifest) -> None:
        """Chats know their harness by its name, and another program would not find their context."""
        built_in = (entry for path in BUILT_IN.glob(f"*/{MANIFEST_NAME}") for entry in load_manifest(path).harness)
        owners = dict.fromkeys((entry.name for entry in built_in), "Truss")
        for other in set(self.names()) - {plugin}:
            owners |= dict.fromkeys(self.describe(other).harnesses, f"The plugin {other}")
        for entry in manifest.harness:
            if entry.name in owners and not entry.replaces:
                advice = f"Give it another name in {MANIFEST_NAME}, or say `replaces = true` there."
                raise TrussError(Reason.NAME_TAKEN, f"{owners[entry.name]} has a harness called {entry.name}. {advice}")

    def _path(self, name: str) -> Path:
        if name not in self.names():
            raise TrussError(Reason.NOT_FOUND, f"There is no plugin {name[:80]!r}. See `trussctl plugin list`.")
        return self.folder / name

    def _read_choices(self) -> dict[str, str]:
        with contextlib.suppress(FileNotFoundError):
            return msgspec.json.decode(self._choices.read_bytes(), type=dict[str, str])
        return {}

    def _choose(self, name: str, choice: str | None) -> None:
        choices = {key: value for key, value in (self._read_choices() | {name: choice}).items() if value}
        with replacing(self._choices) as draft:
            draft.write_bytes(msgspec.json.encode(choices))


def app_panel(entry: PanelEntry) -> AppPanel:
    return AppPanel(name=entry.name, title=entry.title, tools=entry.tools, events=entry.events, tool=entry.tool)


def _read(folder: Path) -> Manifest:
    manifest = load_manifest(folder / MANIFEST_NAME)
    if built_in := next((entry for entry in manifest.panel if entry.component), None):
        raise TrussError(Reason.BAD_MANIFEST, f"The panel {built_in.name} needs `html` or `server`, not `component`.")
    return manifest


def _asks(manifest: Manifest) -> list[str]:
    asks = [f"The harness {entry.name} runs as you: {shlex.join(entry.command)}" for entry in manifest.harness]
    asks += [f"It replaces the {entry.name} that you have" for entry in manifest.harness if entry.replaces]
    for entry in manifest.panel:
        wants = [f"runs a server as you: {shlex.join(entry.server)}"] if entry.server else ["shows a page"]
        wants += [f"may {TRUSS_TOOLS.get(tool, f'call its server with {tool}')}" for tool in entry.tools]
        wants += [f"hears when the {event} change" for event in entry.events]
        wants += [f"may reach {origin}" for origins in entry.csp.values() for origin in origins]
        asks += [f"The panel {entry.name} {want}" for want in wants]
    return asks
