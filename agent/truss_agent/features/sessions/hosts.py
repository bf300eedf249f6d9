"""The hosts that a chat reaches at the level `network`: asking for them, and telling of them."""

from truss_agent.harnesses.adapter import Reporter
from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.keeper import Keeper
from truss_api.v1.approval_pb2 import APPROVAL_KIND_SANDBOX, Approval
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.sandbox_pb2 import Opening, ReachedHost


def put_hosts_to_the_person(keeper: Keeper, reporter: Reporter) -> None:
    async def ask(host: Opening) -> bool:
        approval = Approval(kind=APPROVAL_KIND_SANDBOX, title="Let it reach this host?", openings=[host])
        answer = await reporter.ask(approval)
        return bool(answer and answer.allowed)

    def report(address: Address, allowed: bool) -> None:
        reporter.facts(SessionFacts(reached_hosts=[ReachedHost(address=str(address), allowed=allowed)]))

    keeper.ask, keeper.report = ask, report
