"""How the sandbox that a process was started in compares with the terms that hold now."""

from truss_api.sandbox import PATH_KINDS, is_wider
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_link.terms_pb2 import SandboxTerms


def allows_more(terms: SandboxTerms, than: SandboxTerms) -> bool:
    """A process that is started under `terms` can do something that one started under the others cannot."""
    if than.level == SANDBOX_LEVEL_OFF:
        return False
    return is_wider(terms.level, than.level) or not _fixed(terms) <= _fixed(than)


def _fixed(terms: SandboxTerms) -> set[tuple[int, str]]:
    """A process keeps these for as long as it lives. Hosts and pushes are judged one by one."""
    return {(opening.kind, opening.target) for opening in terms.openings if opening.kind in PATH_KINDS}
