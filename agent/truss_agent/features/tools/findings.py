"""A reviewer's one tool."""

from typing import Annotated, Literal

from msgspec import Meta

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.tool import Tool
from truss_api.enums import value_of
from truss_api.v1.opinion_pb2 import Severity
from truss_api.v1.opinion_service_pb2 import FileFindingRequest, FileFindingResponse


class FileFinding(Tool, kw_only=True):
    """File one fault in the work that you review, as a comment on its line. The user keeps or dismisses it."""

    path: Annotated[str, Meta(min_length=1, description="From the top of your folder")]
    line: Annotated[int, Meta(ge=0, le=2**31, description="As numbered in the diff. 0 is the whole file")]
    severity: Literal["high", "medium", "low"]
    text: Annotated[str, Meta(description="What is wrong, when that shows, and what would mend it")]
    quote: Annotated[str, Meta(description="Some of that line's text, to make sure of its number")] = ""
    removed: Annotated[bool, Meta(description="The line is one that the work removed")] = False

    async def run(self, hub: Caller) -> str:
        request = FileFindingRequest(path=self.path, line=self.line, old_side=self.removed, quote=self.quote)
        request.severity, request.text = value_of(Severity, self.severity), self.text
        filed = await hub(request, FileFindingResponse)
        if filed.known:
            return "That has been raised before, so nothing was added."
        comment = filed.comment
        return f"Filed on {comment.path}:{comment.line}, `{comment.quote.strip()}`." if comment.line else "Filed."
