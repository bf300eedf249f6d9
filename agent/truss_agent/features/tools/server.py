"""One agent's MCP server. Importing this takes about a second."""

from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from truss_agent.features.tools import cards, chat, findings, inbox, manager, previews, pull, sandbox
from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.offer import ToolOffer
from truss_agent.features.tools.tool import Tool
from truss_agent.harnesses.adapter import TOOLS_SERVER_NAME
from truss_api import __version__
from truss_api.errors import Reason, TrussError

_FOR_THE_INBOX = (inbox.FileTodo, inbox.ListTodos, inbox.UpdateTodo, inbox.PostReport, inbox.AskUser)
_FOR_ALL = (*_FOR_THE_INBOX, inbox.ReadPractices, cards.ListCards, cards.FileCard, cards.UpdateCard)
_FOR_MANAGERS = (manager.ListAgents, manager.DispatchCard, manager.StartChild, manager.ReadChild)


def server_for(offer: ToolOffer, hub: Caller) -> Server[Any]:
    """What it offers is a courtesy to the model. The hub decides what the token may do."""
    offered = _offered(offer)
    tools = {tool.name(): tool for tool in offered}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool, offer) for tool in offered])

    async def run(tool: Tool) -> str:
        return await (offer.ask(tool) if offer.ask and isinstance(tool, sandbox.SandboxTool) else tool.run(hub))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in tools:
                raise TrussError(
                    Reason.NOT_FOUND, f"There is no tool {call.name[:80]!r}. Use one of: {', '.join(tools)}."
                )
            text, failed = await run(tools[call.name].given(call.arguments or {})), False
        except TrussError as error:
            text, failed = error.message, True
        except UnicodeEncodeError:
            text, failed = "An argument has half of a surrogate pair. Send whole characters.", True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    instructions = offer.instructions or None
    return Server(
        TOOLS_SERVER_NAME,
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _offered(offer: ToolOffer) -> list[type[Tool]]:
    if offer.reviewer:
        return [findings.FileFinding] if offer.takes_findings else []
    offered: list[type[Tool]] = [*_FOR_ALL]
    if offer.has_session:
        offered += (inbox.ReadShared, chat.ReadChat, previews.StartPreview, previews.ReadPreview)
    if offer.has_card or not offer.has_session:
        offered.append(cards.ReportCard)
    if offer.in_worktree:
        offered.append(pull.ReadPull)
    if offer.manager:
        offered += _FOR_MANAGERS
    if offer.ask:
        offered += (sandbox.RequestAccess, sandbox.PushBranch)
    return offered


def _listed(tool: type[Tool], offer: ToolOffer) -> types.Tool:
    description = f"{offer.limits if tool is sandbox.RequestAccess else ''} {tool.description()}".lstrip()
    if tool is pull.ReadPull and offer.ask:
        description += f" {pull.HOW_TO_PUSH}"
    hints = types.ToolAnnotations(read_only_hint=tool.reads_only, destructive_hint=False, open_world_hint=False)
    return types.Tool(name=tool.name(), description=description, input_schema=tool.schema(), annotations=hints)
