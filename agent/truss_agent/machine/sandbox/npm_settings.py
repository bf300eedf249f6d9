"""The person's .npmrc, which names their registry and may also hold the right to publish to it."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from truss_agent.machine.files.atomic import replacing, write_new
from truss_agent.machine.sandbox.policy import Access, Policy

_VARIABLE = "npm_config_userconfig"
# A line that holds a login itself, rather than the name of a variable.
_LOGIN = re.compile(rb"""^[^=\r\n]*(\b_authToken|\b_auth|\b_password|\bkey)\s*=(?![ \t"']*\$\{).*""", re.I | re.M)


class NpmSettings:
    """One with a login is hidden, and agents get a copy without it, so that they still ask the right registry."""

    def __init__(self, env: Mapping[str, str], home: Path, copy: Path) -> None:
        self._named = Path(env.get(_VARIABLE) or env.get(_VARIABLE.upper()) or home / ".npmrc")
        self._copy = copy

    def prepare(self) -> Policy:
        try:
            settings = self._named.read_bytes()
        except OSError:
            return Policy()
        harmless, logins = _LOGIN.subn(b"", settings)
        if not logins:
            return Policy()
        with contextlib.suppress(OSError), replacing(self._copy) as new:
            write_new(new, harmless, 0o600)
        return Policy(hidden=frozenset([self._named.resolve()]))

    def variables(self, policy: Policy) -> dict[str, str]:
        is_hidden = policy.access(self._named.resolve()) is Access.HIDDEN
        return dict.fromkeys((_VARIABLE, _VARIABLE.upper()), str(self._copy)) if is_hidden else {}
