"""What Claude Code's tools do, and the changes that they make to files."""

from pathlib import Path

from truss_agent.harnesses.adapter import Json, Launch
from truss_agent.harnesses.confined_files import read_file
from truss_agent.harnesses.diffs import patch_diff, text_diff
from truss_agent.harnesses.rows import ToolShape, describe_tool, set_diffs, text_argument
from truss_api import limits
from truss_api.v1 import common_pb2
from truss_api.v1.common_pb2 import ToolCall

TOOLS = {
    "Bash": ToolShape(common_pb2.TOOL_KIND_EXECUTE, command="command", implied=("description",)),
    "Monitor": ToolShape(common_pb2.TOOL_KIND_EXECUTE, command="command", implied=("description",)),
    "Read": ToolShape(common_pb2.TOOL_KIND_READ, path="file_path"),
    "Edit": ToolShape(common_pb2.TOOL_KIND_EDIT, path="file_path", implied=("old_string", "new_string", "replace_all")),
    "MultiEdit": ToolShape(common_pb2.TOOL_KIND_EDIT, path="file_path"),
    "Write": ToolShape(common_pb2.TOOL_KIND_EDIT, path="file_path", implied=("content",)),
    "NotebookEdit": ToolShape(common_pb2.TOOL_KIND_EDIT, path="notebook_path"),
    "Glob": ToolShape(common_pb2.TOOL_KIND_SEARCH, path="path", subject="pattern"),
    "Grep": ToolShape(common_pb2.TOOL_KIND_SEARCH, path="path", subject="pattern"),
    "WebFetch": ToolShape(common_pb2.TOOL_KIND_FETCH, subject="url"),
    "WebSearch": ToolShape(common_pb2.TOOL_KIND_FETCH, subject="query"),
    "ToolSearch": ToolShape(common_pb2.TOOL_KIND_OTHER, subject="query"),
    "Skill": ToolShape(common_pb2.TOOL_KIND_OTHER, subject="skill"),
    "AskUserQuestion": ToolShape(common_pb2.TOOL_KIND_OTHER, implied=("questions",)),
    "EnterPlanMode": ToolShape(common_pb2.TOOL_KIND_THINK),
    "ExitPlanMode": ToolShape(common_pb2.TOOL_KIND_THINK),
}
_LARGEST_FILE_TO_COMPARE = 16 * limits.MIB


def describe(name: str, arguments: Json, folder: Path) -> ToolCall:
    """From the arguments alone."""
    tool = describe_tool(name, arguments, TOOLS, folder)
    if name in ("Edit", "Write") and tool.paths:
        new = text_argument(arguments, "new_string" if name == "Edit" else "content")
        set_diffs(tool, [text_diff(tool.paths[0], text_argument(arguments, "old_string"), new)])
    return tool


async def preview(name: str, arguments: Json, launch: Launch) -> ToolCall:
    """With the change that it would make to the file as that is now: each place, and all that a write replaces."""
    tool = describe(name, arguments, launch.folder)
    if not tool.diffs:
        return tool
    path = Path(tool.paths[0])
    try:
        before = (await read_file(launch, path, _LARGEST_FILE_TO_COMPARE)).decode(errors="replace")
    except OSError:
        return tool
    if name == "Write":
        set_diffs(tool, [text_diff(str(path), before, arguments["content"])])
        return tool
    # An edit matches whatever the file's line endings are, and keeps them.
    before, old = before.replace("\r\n", "\n"), arguments["old_string"]
    if old and old in before:
        after = before.replace(old, arguments["new_string"], -1 if arguments.get("replace_all") else 1)
        set_diffs(tool, [text_diff(str(path), before, after)])
    return tool


def set_applied_diff(tool: ToolCall, result: Json) -> None:
    """Takes the change that was really made from a call's structured result, if that has one."""
    if tool.paths and (hunks := result.get("structuredPatch")):
        lines = []
        for hunk in hunks:
            lines += ["@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk), *hunk["lines"]]
        set_diffs(tool, [patch_diff(tool.paths[0], "\n".join(lines) + "\n")])
