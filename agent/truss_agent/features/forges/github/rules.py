"""What a branch asks of a merge. Its classic protection and its rulesets all hold at once."""

from dataclasses import dataclass, field
from urllib.parse import quote

import msgspec

from truss_agent.features.forges.github.api import Node, Place, Refusal

METHODS = ("merge", "squash", "rebase")
# `refUpdateRule` is the part of classic protection that one need not be an administrator to read.
PROTECTION = """
fragment protection on RefUpdateRule {
  requiredApprovingReviewCount requiredStatusCheckContexts requiresConversationResolution requiresLinearHistory
}"""


class Protection(Node):
    required_approving_review_count: int | None
    required_status_check_contexts: list[str] | None
    requires_conversation_resolution: bool
    requires_linear_history: bool


class _Check(msgspec.Struct):
    context: str


class _Parameters(msgspec.Struct):
    required_approving_review_count: int = 0
    required_review_thread_resolution: bool = False
    allowed_merge_methods: list[str] = []
    required_status_checks: list[_Check] = []
    strict_required_status_checks_policy: bool = False


class _Rule(msgspec.Struct):
    type: str
    parameters: _Parameters | None = None


@dataclass
class Rules:
    approvals: int = 0
    jobs: set[str] = field(default_factory=set)
    resolved_threads: bool = False
    up_to_date: bool = False
    methods: set[str] = field(default_factory=lambda: set(METHODS))


async def read_rules(place: Place, branch: str, protection: Protection | None) -> Rules:
    rules = Rules()
    if protection:
        rules.approvals = protection.required_approving_review_count or 0
        rules.jobs.update(protection.required_status_check_contexts or ())
        rules.resolved_threads = protection.requires_conversation_resolution
        if protection.requires_linear_history:
            rules.methods.discard("merge")
    for rule in await _read_rulesets(place, branch):
        asked = rule.parameters or _Parameters()
        rules.approvals = max(rules.approvals, asked.required_approving_review_count)
        rules.jobs.update(check.context for check in asked.required_status_checks)
        rules.resolved_threads |= asked.required_review_thread_resolution
        rules.up_to_date |= asked.strict_required_status_checks_policy and bool(asked.required_status_checks)
        rules.methods &= set(asked.allowed_merge_methods or METHODS)
        if rule.type == "required_linear_history":
            rules.methods.discard("merge")
    return rules


async def _read_rulesets(place: Place, branch: str) -> list[_Rule]:
    try:
        return await place.api.get_all(f"{place.url}/rules/branches/{quote(branch, safe='')}?per_page=100", _Rule)
    except Refusal as refusal:
        # A private repository on the free plan has none, and says so with a 403.
        if refusal.status in (403, 404):
            return []
        raise
