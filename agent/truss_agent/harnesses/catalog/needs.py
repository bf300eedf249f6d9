"""What a harness needs of its sandbox, as it is set up on this host."""

from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_api.manifest import SandboxEntry


def model_hosts(harness: Located) -> list[str]:
    """Each is `HOST[:PORT]` or a URL. It blocks, and raises HarnessError."""
    entry = harness.declaration.entry.sandbox or SandboxEntry()
    return list(filter(None, (expand(host, harness.env, harness.row.name) for host in entry.hosts)))
