"""Starting each agent in a mode that asks the person, unless their own settings say otherwise.

Left to themselves, Codex and Hermes have a second model answer in the person's place, and opencode asks nobody.
"""

import json
import pkgutil
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from truss_agent.harnesses.acp import own_settings
from truss_agent.harnesses.adapter import HarnessError, Json, Launch
from truss_agent.harnesses.stored import user_path, variables_in

# opencode passes on no request of a subagent's, which would then wait for ever. So it asks before it starts one.
_ASKED = {"edit": "ask", "bash": "ask", "webfetch": "ask", "task": "ask"}
# To ask about an edit, or about a subagent that makes one, would allow what this mode forbids.
_ASKED_IN_PLAN = {"bash": "ask", "webfetch": "ask", "task": {"explore": "ask"}}

# The profile of permissions that Codex is given inside Truss's sandbox.
CODEX_PROFILE = "truss"
_CODEX_CONFINED = {"workspace-write": f"permission-profile:{CODEX_PROFILE}"}

_HERMES_MANAGED = "/etc/hermes"
_HERMES_ASKING = Path(__file__).parents[1] / "hermes" / "asking"


@dataclass(frozen=True)
class Start:
    variables: dict[str, str] = field(default_factory=dict)
    # If it starts in one of these modes, and none was chosen, it is switched to the one given here.
    modes: dict[str, str] = field(default_factory=dict)
    # If it offers the second of such a pair of modes, that takes the place and the name of the first.
    substitutes: dict[str, str] = field(default_factory=dict)
    # Why it may not ask, if it cannot be made to.
    warning: str = ""


def plan_start(function: str, launch: Launch) -> Start:
    """Calls the `module:function` of a manifest, if it names one. It blocks."""
    try:
        return pkgutil.resolve_name(function)(launch) if function else Start()
    except (OSError, ValueError) as error:
        name = launch.entry.title or launch.entry.name
        raise HarnessError(f"{name}'s own settings cannot be read, so mend them first: {error}") from error


def codex(launch: Launch) -> Start:
    """Its adapter follows a profile of permissions, and none of the other settings that are read here."""
    if launch.env.get("INITIAL_AGENT_MODE"):
        return Start(substitutes=_CODEX_CONFINED)
    stored, given = own_settings.of_codex(launch.env)
    settings = stored | given
    settings |= settings.get("profiles", {}).get(settings.get("profile"), {})
    sandbox = str(settings.get("default_permissions") or settings.get("sandbox_mode")).removeprefix(":")
    if sandbox == "read-only":
        mode = "read-only"
    elif sandbox == "danger-full-access" and settings.get("approval_policy") == "never":
        mode = "agent-full-access"
    elif settings.get("approvals_reviewer") in ("auto_review", "guardian_subagent"):
        mode = "agent"
    else:
        mode = "workspace-write"
    return Start(modes={"agent": mode}, substitutes=_CODEX_CONFINED)


def opencode(launch: Launch) -> Start:
    locked = own_settings.opencode_password()
    if launch.probe:
        return Start(locked)
    if "acp" not in launch.command:
        advice = "Its settings cannot be read through this command. Set `permission` in opencode.json."
        return Start(locked, warning=f"opencode may edit files and run commands without asking.\n{advice}")
    resolved = own_settings.of_opencode(launch.command, launch.env, launch.folder, launch.owner)
    content = opencode_asking(resolved, launch.env.get("OPENCODE_CONFIG_CONTENT", ""))
    return Start(locked | {"OPENCODE_CONFIG_CONTENT": json.dumps(content)})


def opencode_asking(resolved: Json, content: str) -> Json:
    """OPENCODE_CONFIG_CONTENT with a rule for each tool that the `resolved` settings say nothing of."""
    config: Json = json.loads(content or "{}")
    agents = resolved.get("agent", {})
    for name in ["build", "plan", *(name for name, agent in agents.items() if agent.get("mode") == "primary")]:
        ruled = [*resolved.get("permission", {}), *agents.get(name, {}).get("permission", {})]
        for tool, rule in (_ASKED_IN_PLAN if name == "plan" else _ASKED).items():
            if not any(fnmatchcase(tool, pattern) for pattern in ruled):
                config.setdefault("agent", {}).setdefault(name, {}).setdefault("permission", {})[tool] = rule
    return config


def hermes(launch: Launch) -> Start:
    """Only a folder of managed settings can set this for one process. It never takes the place of a company's."""
    home = user_path(launch.env, launch.env.get("HERMES_HOME") or "~/.hermes")
    env = {**launch.env, **variables_in(home / ".env")}
    managed = Path(env.get("HERMES_MANAGED_DIR", "").strip() or _HERMES_MANAGED)
    if _sets_approvals(home) or _sets_approvals(managed):
        return Start()
    if managed.is_dir():
        advice = "Run `hermes config set approvals.mode manual` on its host to answer them yourself."
        return Start(warning=f"A second model answers Hermes's requests to run risky commands.\n{advice}")
    return Start({"HERMES_MANAGED_DIR": str(_HERMES_ASKING)})


def _sets_approvals(folder: Path) -> bool:
    try:
        return yaml.safe_load((folder / "config.yaml").read_bytes())["approvals"]["mode"] is not None
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return False
