"""The tool for an agent's own conversation."""

from typing import Annotated

from msgspec import Meta

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.tool import Tool, paged
from truss_api.v1.turn_pb2 import ReadRecordRequest, ReadRecordResponse


class ReadChat(Tool):
    """Read this chat's earlier turns whole, from one of them on, where you were given them shortened."""

    reads_only = True

    turn: Annotated[int, Meta(ge=1, le=2**31)] = 1
    page: str = ""

    async def run(self, hub: Caller) -> str:
        read = await hub(ReadRecordRequest(turn=self.turn, page_token=self.page), ReadRecordResponse)
        return paged([read.text or "Nothing has been said yet."], read.next_page_token)
