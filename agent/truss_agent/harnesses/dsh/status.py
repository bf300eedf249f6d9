"""Over ACP dsh passes on only a provider's words. Its session log has the status."""

from collections.abc import Mapping

from truss_agent.harnesses.dsh.history import DshHistory


def last_status(env: Mapping[str, str], native_id: str) -> int | None:
    """The HTTP status of the last model call in a chat's last turn."""
    last_turn = list(DshHistory(env).turns(native_id))[-1:]
    calls = [stored.item.call for turn in last_turn for stored in turn.items if stored.item.HasField("call")]
    return calls[-1].http_status if calls else None
