"""The tool for an agent's own pull request. None merges it, or speaks on its forge."""

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.tool import Tool
from truss_api.v1.pull_service_pb2 import ReadPullRequest, ReadPullResponse

# For an agent that has push_branch.
HOW_TO_PUSH = "To update it, commit and ask with push_branch."


class ReadPull(Tool):
    """Read your branch's pull request: its state, its CI jobs with the logs of failed ones, and its review comments."""

    reads_only = True

    async def run(self, hub: Caller) -> str:
        return (await hub(ReadPullRequest(), ReadPullResponse)).text
