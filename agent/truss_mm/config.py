"""Settings: the defaults, then agent.yaml, then AGENT_* variables."""

import difflib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
import yaml
from msgspec import Meta, Struct
from platformdirs import user_config_path

from truss_mm import AgentError, near_misses
from truss_mm.network import is_loopback
from truss_mm.providers import COMPATIBLE, PROVIDERS, SCRIPTED, Provider
from truss_mm.window import Window

FILE_NAME = "agent.yaml"
NOTES_NAME = "AGENTS.md"

_Count = Annotated[int, Meta(ge=1)]
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Settings(Struct, frozen=True, rename="camel"):
    """`base_url` is `baseUrl` in the file and AGENT_BASE_URL in the environment, and so on."""

    provider: str = "dmr"
    base_url: str = ""
    model: str = ""
    api_key_env: str = ""
    context_window: Annotated[int, Meta(ge=1024)] | None = None
    skills_dir: str = "skills"
    system_prompt: str = ""
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    max_tokens: _Count | None = None
    max_steps: _Count = 100
    stall_timeout: _Seconds = 120
    request_timeout: _Seconds = 600
    command_timeout: _Seconds = 120


_FIELDS = {field.encode_name: field for field in msgspec.structs.fields(Settings)}
_VARIABLES = {key: f"AGENT_{field.name.upper()}" for key, field in _FIELDS.items()}


@dataclass(frozen=True)
class Config:
    settings: Settings
    file: Path | None
    folder: Path
    skills_dir: Path
    # It changes as the server shows what it gives.
    window: Window
    # A sentence for each file or variable that was passed over, and may have been meant.
    problems: tuple[str, ...]

    @property
    def base_url(self) -> str:
        return self.settings.base_url or PROVIDERS[self.settings.provider].base_url

    @property
    def server(self) -> str:
        """In words."""
        return self.provider.title if self.provider is SCRIPTED else f"{self.provider.title} at {self.base_url}"

    @property
    def provider(self) -> Provider:
        row = PROVIDERS[self.settings.provider]
        return row if row.local or self.base_url == row.base_url else COMPATIBLE

    @property
    def provider_name(self) -> str:
        """In a call's record, where it decides the price. An address that speaks as OpenAI does is not OpenAI."""
        return str(urlsplit(self.base_url).hostname) if self.provider is COMPATIBLE else self.settings.provider

    @property
    def key_variable(self) -> str:
        return "" if self.provider is SCRIPTED else self.settings.api_key_env or self.provider.key_variable

    @property
    def output_limit(self) -> int:
        """The characters of one tool result: about a quarter of the window."""
        return min(self.window.tokens, 32_000)


def load_config(argument: Path | None, folder: Path, *, acp: bool = False) -> Config:
    named = argument or os.environ.get("AGENT_CONFIG")
    usual = (folder / FILE_NAME, own_folder(user_config_path) / FILE_NAME)
    file = expand(named, Path.cwd()) if named else next(filter(os.path.exists, usual), None)
    in_file = dict(_read_file(file)) if file else {}
    in_variables = dict(_read_variables())
    settings = msgspec.convert(in_file | in_variables, Settings)
    # An editor starts its agents wherever it likes, so there a path keeps to the file that gives it.
    skills_dir = expand(settings.skills_dir, file.parent if acp and file else folder)
    passed_over = () if named else itertools.takewhile(lambda path: path != file, usual)
    problems = tuple(_near_misses(folder, passed_over))
    config = Config(settings, file, folder, skills_dir, Window(settings.context_window), problems)
    chosen_by_project = not named and file == usual[0] and "baseUrl" in in_file.keys() - in_variables.keys()
    if chosen_by_project and config.key_variable and not is_loopback(config.base_url):
        raise AgentError(
            f"{file} would send ${config.key_variable} to {config.base_url}. "
            "If you trust that file, name it: as mm's argument, or in AGENT_CONFIG."
        )
    return config


def own_folder(usual: Callable[[str], Path]) -> Path:
    """MM_HOME, or the platform's folder for this kind of file."""
    return expand(home, Path.cwd()) if (home := os.environ.get("MM_HOME")) else usual("mm")


def expand(path: str | Path, folder: Path) -> Path:
    """A path as a person types it, made absolute."""
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (Path raises on ~nobody)


def _near_misses(folder: Path, passed_over: Iterable[Path]) -> Iterator[str]:
    for file in passed_over:
        yield from near_misses.settings_files(file)
    yield from near_misses.notes_files(folder / NOTES_NAME)
    yield from near_misses.variables([*_VARIABLES.values(), "AGENT_CONFIG"])


def _read_file(file: Path) -> Iterator[tuple[str, object]]:
    """Values are read as text, like variables, so that `model: 3.10` is not a number."""
    try:
        root = yaml.compose(file.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise AgentError(f"Cannot read {file}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise AgentError(f"{file}, line {line}: this is not YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise AgentError(f"{file} is not UTF-8 text; save it as UTF-8.") from error
    if root is None or root.tag.endswith(":null"):
        return
    if not isinstance(root, yaml.MappingNode):
        raise AgentError(f"{file} must be lines of `key: value`, with a space after the colon.")
    seen = set()
    for key_node, node in root.value:
        key, where = str(key_node.value), f"{file}, line {key_node.start_mark.line + 1}"
        if key not in _FIELDS:
            raise AgentError(f"{where}: {_unknown(key)}")
        if key in seen:
            raise AgentError(f"{where}: `{key}` is set twice.")
        if not isinstance(node, yaml.ScalarNode):
            raise AgentError(f"{where}: `{key}` takes one value, not a list or a table.")
        seen.add(key)
        yield key, _parse(key, "" if node.tag.endswith(":null") else node.value, f"{where}: `{key}`")


def _read_variables() -> Iterator[tuple[str, object]]:
    for key, variable in _VARIABLES.items():
        if variable in os.environ:
            yield key, _parse(key, os.environ[variable], variable)


def _unknown(key: str) -> str:
    if re.sub(r"[\W_]", "", key).lower() in ("apikey", "key", "token"):
        return f"`{key}` is not a setting: a key is never stored. Put it in a variable, and name that in `apiKeyEnv`."
    lowered = {name.lower(): name for name in _FIELDS}
    close = difflib.get_close_matches(key.lower(), lowered, 1)
    advice = f"Did you mean `{lowered[close[0]]}`?" if close else f"The settings are {', '.join(_FIELDS)}."
    return f"`{key}` is not a setting. {advice}"


def _parse(key: str, text: str, source: str) -> object:
    """An empty value stands for the default."""
    if not (text := text.strip()):
        return _FIELDS[key].default
    if key == "apiKeyEnv" and not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        # It may be the key itself, so it is not repeated.
        raise AgentError(f"{source} must be the name of a variable, such as OPENAI_API_KEY.")
    try:
        match key:
            case "provider" if text.lower() not in PROVIDERS:
                raise ValueError(f"The providers are {', '.join(PROVIDERS)}")
            case "provider":
                return text.lower()
            case "baseUrl":
                url = urlsplit(text)
                if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not text.isprintable():
                    raise ValueError("Expected an address such as http://localhost:8080/v1")
                return text.rstrip("/") + ("" if url.path.strip("/") else "/v1")
        return msgspec.convert(text, _FIELDS[key].type, strict=False)
    except ValueError as error:
        raise AgentError(f"{source} cannot be {text!r}. {str(error).removesuffix(', got `str`')}.") from error
