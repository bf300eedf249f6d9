"""Whether a turn failed for a rate limit. Only a status or a code says so, never the provider's or a tool's words."""

from __future__ import annotations

import asyncio
import contextlib
import pkgutil
import re
import sqlite3
from collections.abc import Mapping

from truss_agent.harnesses.acp.errors import Refused
from truss_agent.harnesses.acp.quirks import Quirks, has_values
from truss_agent.harnesses.adapter import RATE_LIMIT_STATUSES, HarnessError
from truss_agent.harnesses.stored import user_path
from truss_api.v1.turn_pb2 import FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED, Failure


async def failure_of(error: HarnessError, quirks: Quirks, env: Mapping[str, str], native_id: str) -> Failure.ValueType:
    if isinstance(error, Refused) and (
        error.code in RATE_LIMIT_STATUSES or has_values(error.data, quirks.rate_limit_data)
    ):
        return FAILURE_RATE_LIMITED
    if quirks.rate_limit_text and re.match(quirks.rate_limit_text, str(error)):
        return FAILURE_RATE_LIMITED
    if quirks.stored_status:
        # A record that cannot be read must not take the place of the turn's own error.
        with contextlib.suppress(HarnessError, OSError, sqlite3.Error):
            status = await asyncio.to_thread(pkgutil.resolve_name(quirks.stored_status), env, native_id)
            if status in RATE_LIMIT_STATUSES:
                return FAILURE_RATE_LIMITED
    return FAILURE_UNSPECIFIED


def opencode_database(env: Mapping[str, str]) -> sqlite3.Connection:
    folder = user_path(env, env.get("XDG_DATA_HOME") or "~/.local/share") / "opencode"
    database = folder / (env.get("OPENCODE_DB") or "opencode.db")
    return sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)


def opencode_status(env: Mapping[str, str], native_id: str) -> int | None:
    """The HTTP status of the error in a chat's last message."""
    query = """
        SELECT json_extract(data, '$.error.data.statusCode') FROM message
        WHERE session_id = ? ORDER BY time_created DESC, id DESC
    """
    with contextlib.closing(opencode_database(env)) as connection:
        row = connection.execute(query, [native_id]).fetchone()
    return row[0] if row else None
