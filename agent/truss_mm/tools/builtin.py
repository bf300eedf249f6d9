"""The tools that mm always has."""

from functools import partial

from msgspec import Struct

from truss_mm.config import Config
from truss_mm.skills import Catalogue
from truss_mm.tools import files, shell
from truss_mm.tools.tool import Outcome, Plan, Progress, Tool, ToolError, typed_tool


class ReadSkill(Struct):
    """Read the instructions of one of the listed skills."""

    name: str


def builtin_tools(config: Config, catalogue: Catalogue) -> list[Tool]:
    tools = [
        typed_tool("bash", shell.Bash, partial(shell.plan, config)),
        typed_tool("read_file", files.ReadFile, partial(files.plan_read, config)),
        typed_tool("write_file", files.WriteFile, partial(files.plan_write, config)),
        typed_tool("edit_file", files.EditFile, partial(files.plan_edit, config)),
    ]
    if catalogue.skills:
        tools.append(typed_tool("read_skill", ReadSkill, partial(_plan_skill, config, catalogue)))
    return tools


def _plan_skill(config: Config, catalogue: Catalogue, call: ReadSkill) -> Plan:
    if not (skill := catalogue.skills.get(call.name)):
        raise ToolError(f"There is no skill {call.name!r}. The skills are {', '.join(catalogue.skills)}.")

    async def run(_: Progress) -> Outcome:
        return Outcome(f"[{skill.path}]\n{files.read_lines(skill.path, config.output_limit)}")

    return Plan("read", f"Skill {call.name}", run, path=str(skill.path))
