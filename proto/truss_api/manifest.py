"""`truss-plugin.toml`: what a plugin declares. The built-in harnesses and panels use it too."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from truss_api.errors import Reason, TrussError

MANIFEST_NAME = "truss-plugin.toml"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z"
_PANEL_NAME_PATTERN = r"^[a-z][a-z0-9-]{0,63}\Z"
_VERSION_PATTERN = r"^\d+(\.\d+)*\Z"
_PATTERNS_IN_WORDS = {
    NAME_PATTERN: "a name of up to 64 letters, digits, '.', '_' and '-' that starts with a letter or digit",
    _PANEL_NAME_PATTERN: "a name of up to 64 lower-case letters, digits and '-' that starts with a letter",
    _VERSION_PATTERN: 'a version of numbers and dots, such as "1.2.0"',
}

Version = Annotated[str, Meta(pattern=_VERSION_PATTERN)]
Capability = Literal["streaming", "steer", "images", "resume", "calls", "fork", "rewind"]

# What a third party's panel may ask for, and what that lets it do.
TRUSS_TOOLS = {
    "truss_list_todos": "read your todos",
    "truss_file_todo": "add todos",
    "truss_update_todo": "change your todos",
    "truss_list_cards": "read the board's cards",
    "truss_list_sessions": "list your chats, without their transcripts",
    "truss_list_feed": "read your inbox",
}


class SetupProvider(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    title: str
    url: str = ""
    key_name: str = ""


class Setup(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.setup]` table. `HarnessSetup` in harness.proto has the same fields, and their meaning."""

    providers: Annotated[list[SetupProvider], Meta(min_length=1)]
    provider_variable: str
    url_variable: str
    model_variable: str
    key_name_variable: str
    window_variable: str = ""

    @property
    def variables(self) -> set[str]:
        required = {self.provider_variable, self.url_variable, self.model_variable, self.key_name_variable}
        return required | {self.window_variable} - {""}


class TapEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.tap]` table: how one process of the harness is made to call the tap in place of its provider."""

    # The variable that holds the provider's base URL, and the URL that it uses without one.
    variable: str = ""
    default: str = ""
    # Or `module:function` of a `Redirector`, for anything else. With neither, its adapter sees to it.
    function: str = ""


class Reads(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.reads]` table: where the harness looks for what it loads, as docs/harness-authors.md describes."""

    skills: list[str] = []
    rules: list[str] = []
    memory: list[str] = []


class Additions(Struct, frozen=True, forbid_unknown_fields=True):
    """To the command and environment of one process."""

    args: list[str] = []
    env: dict[str, str] = {}


class TrustEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.trust]` table: what in a project can make the harness run code, and how to allow or stop that."""

    # Files and folders in the session's folder. With a leading `^`, in each folder above too.
    files: list[str]
    # `module:function` of an `OwnTrust`, if the harness keeps answers of its own.
    function: str = ""
    trusted: Additions = Additions()
    # With none, it cannot be made to ignore them, and does not start beside them unless they are trusted.
    untrusted: Additions | None = None
    # Untrusted, it has no MCP servers. So as a reviewer it is trusted, in a copy with none of `files` and no `.env`.
    gates_tools: bool = False


class HomeEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.sandbox.home]` table: the folder of its settings. It is given a stand-in, with links to the rest."""

    # The variable that names the folder, and the one that it uses without.
    variable: str
    default: str
    # Files of which it gets a copy. Its changes to them are dropped.
    copied: list[str] = []
    # What it writes and need not keep, such as caches. They start out missing. A last name may hold `*`.
    own: list[str] = []


class SandboxEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[harness.sandbox]` table: what the harness needs of the sandbox, as docs/harness-authors.md describes.

    A path may hold `${NAME:-DEFAULT}`. A relative one is in `home`.
    """

    home: HomeEntry | None = None
    # What it writes outside its folder. A folder's name ends with `/`, and it is made if it is missing.
    state: list[str] = []
    # SQLite files that it writes, in a folder that it may not.
    databases: list[str] = []
    # What stays read-only inside `state`: settings and hooks, which run unconfined when the person starts it by hand.
    frozen: list[str] = []
    # Files without which it does not start, each with the text that it is given if it is missing.
    made: dict[str, str] = {}
    # Files in `home`, each with the text that it has in the stand-in.
    rewritten: dict[str, str] = {}
    # What it reads, and no other harness or check may.
    secrets: list[str] = []
    # The same, for JSON files in `home` whose tokens it renews. The new tokens are carried to the person's file.
    logins: list[str] = []
    # Those that it keeps, though they are of the kind that holds a login.
    variables: list[str] = []
    # Where its model is: each `HOST[:PORT]`, where `*.` may lead, or a URL. One that comes out empty is left out.
    hosts: list[str] = []
    # Variables for the level `network`, which stop calls that are not to its model. Each would be an approval.
    quiet: dict[str, str] = {}
    # Such as to turn off a sandbox of its own. `{temporary}` is the chat's temporary folder.
    confined: Additions = Additions()
    # `module:function` of an `OwnNeeds`, for what depends on its settings.
    function: str = ""

    def __post_init__(self) -> None:
        if self.logins and not self.home:
            raise ValueError("`logins` needs `home`")

    def __or__(self, other: SandboxEntry) -> SandboxEntry:
        lists = [name for name in self.__struct_fields__ if isinstance(getattr(self, name), list)]
        confined = Additions([*self.confined.args, *other.confined.args], self.confined.env | other.confined.env)
        joined = {name: getattr(self, name) + getattr(other, name) for name in lists}
        made, rewritten = self.made | other.made, self.rewritten | other.rewritten
        return msgspec.structs.replace(self, confined=confined, made=made, rewritten=rewritten, **joined)


class HarnessEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[harness]]` table."""

    name: Annotated[str, Meta(pattern=NAME_PATTERN)]
    # The program and its arguments. A program starting with `./` is in the plugin's folder.
    command: Annotated[list[str], Meta(min_length=1)]
    # It is meant to take the place of the built-in harness, or another plugin's, that has its name.
    replaces: bool = False
    title: str = ""
    badge: Annotated[str, Meta(max_length=2)] = ""
    color: Literal["orange", "cyan", "purple", "green", "pink"] = "purple"
    # `module:Class` of an Adapter, imported on first use.
    adapter: str = "truss_agent.harnesses.acp.adapter:AcpAdapter"
    # `module:Class` of a History, if Truss can import its stored chats.
    history: str = ""
    # The module that reads and edits its own board. The `python` beside its program runs it as a script.
    kanban: str = ""
    env: dict[str, str] = {}
    # What it is known to do. A running harness may report otherwise.
    capabilities: list[Capability] = []
    # Settings for its adapter, which checks them.
    quirks: dict[str, Any] = {}
    # Shell commands to show to a person. Truss never runs them.
    install: str = ""
    login: str = ""
    # Given to the program alone to make it print its version. Empty: do not ask.
    version_args: list[str] = []
    # The oldest version that Truss can drive.
    min_version: Version | None = None
    # The same, by name, for an interpreter that its program's `#!` line may name.
    min_interpreter: dict[str, Version] = {}
    # Files with which a company decides its MCP servers. Where one exists, it would refuse to start with Truss's.
    mcp_policies: list[str] = []
    # Continues the chat `{native_id}` in the harness's own terminal. Its program is looked for beside `command`'s.
    native_command: list[str] = []
    # Helper programs, each with the warning to show where it is missing.
    wants: dict[str, str] = {}
    # Its program is installed with Truss, so it is taken from there and not from PATH.
    bundled: bool = False
    setup: Setup | None = None
    # Words to add to its title, each when its environment has these values.
    labels: dict[str, dict[str, str]] = {}
    tap: TapEntry | None = None
    reads: Reads = Reads()
    trust: TrustEntry | None = None
    sandbox: SandboxEntry | None = None
    # One person's settings in a project. A worktree gets a copy, as it does of what git ignores in `reads` and `trust`.
    local_files: list[str] = []
    # How many characters of an MCP server's instructions its model is shown. Longer practices go with a prompt.
    instruction_limit: int = 0


class PanelEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[panel]]` table: a kind of tab in the browser."""

    # Its URL is `/NAME?PARAM=VALUE`.
    name: Annotated[str, Meta(pattern=_PANEL_NAME_PATTERN)]
    title: str
    # A Lucide icon, such as "git-branch".
    icon: str = "puzzle"

    # A third party's panel is an MCP App: a page in the plugin's folder, or the view of a tool of a server on stdio.
    html: str = ""
    server: list[str] = []
    tool: str = ""
    # The tools that it may call, Truss's and its server's, and the changes that it hears of.
    tools: list[str] = []
    events: list[Literal["todos", "cards", "sessions", "feed"]] = []
    # The origins that `html` needs. A server declares its own.
    csp: dict[Literal["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"], list[str]] = {}

    # The rest is for built-in panels. This module's default export draws it, and is loaded when it first opens.
    component: str = ""
    # A small module that is loaded with the page, to add commands, search sources and entries outside the panel.
    setup: str = ""
    # The params that tell one such panel from another. With none, at most one is open.
    params: list[str] = []
    # Where it opens unless told otherwise.
    place: Literal["main", "side", "bottom"] = "main"
    # Viewers are not offered it.
    operator: bool = False
    # The palette and each window's + offer to open it, with no params.
    listed: bool = False
    # As `listed`, and it has a row in this part of the sidebar.
    sidebar: Literal["top", "panels", "foot"] | None = None
    # Lower ones are listed first.
    order: int = 50
    # Opens it, if it is listed. Such as "Alt+G" or "Mod+Shift+E".
    shortcut: str = ""
    # The default layout has it open.
    startup: bool = False

    def __post_init__(self) -> None:
        if [bool(self.html), bool(self.server), bool(self.component)].count(True) != 1:
            raise ValueError("A panel has either `html` or `server`")
        if bool(self.server) != bool(self.tool):
            raise ValueError("`server` and `tool` go together")
        for name in self.tools:
            if name not in TRUSS_TOOLS and (name.startswith("truss_") or not self.server):
                raise ValueError(f"{name} is none of Truss's tools ({', '.join(TRUSS_TOOLS)})")


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    harness: list[HarnessEntry] = []
    panel: list[PanelEntry] = []


def load_manifest(path: Path) -> Manifest:
    """Raises BAD_MANIFEST, naming the file and the fault."""
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Manifest)
    except UnicodeDecodeError as error:
        raise TrussError(Reason.BAD_MANIFEST, f"{path} is not UTF-8; save it as UTF-8.") from error
    except FileNotFoundError as error:
        advice = f"Name a plugin's own folder, which has a {MANIFEST_NAME}."
        raise TrussError(Reason.BAD_MANIFEST, f"There is no plugin in {path.parent}. {advice}") from error
    except OSError as error:
        raise TrussError(Reason.BAD_MANIFEST, f"{path} cannot be read: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise TrussError(Reason.BAD_MANIFEST, f"{path}: {_in_words(error)}") from error


def _in_words(error: Exception) -> str:
    text = str(error)
    for pattern, words in _PATTERNS_IN_WORDS.items():
        text = text.replace(f"`str` matching regex {pattern!r}", words)
    return text
