"""What a reviewer's harness asks about. It reads others' words unwatched, so it gets less than another chat."""

import re

from truss_api.v1 import common_pb2 as pb
from truss_api.v1.common_pb2 import ToolCall

NOT_FOR_A_REVIEWER = "A reviewer may not use that tool. Go on without this, and end with your summary."

# Each harness has its own way to name an MCP server's tool.
_FILE_FINDING = re.compile(r"(?:mcp[\W_]+)?(?:truss[\W_]+)?file_finding\b")


def files_a_finding(tool: ToolCall) -> bool:
    return is_beyond_its_sandbox(tool) and bool(_FILE_FINDING.match(tool.name or tool.title))


def is_beyond_its_sandbox(tool: ToolCall) -> bool:
    """A tool that Truss cannot tell the reach of, such as an MCP server's, which may merge with the person's login."""
    if tool.kind == pb.TOOL_KIND_EXECUTE:  # Codex gives those this kind too
        return not (tool.command.text or tool.command.digest)
    return tool.kind in (pb.TOOL_KIND_UNSPECIFIED, pb.TOOL_KIND_OTHER)
