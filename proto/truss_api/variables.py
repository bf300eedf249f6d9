"""`${NAME}` and `${NAME:-DEFAULT}`, as in a shell: how a setting names a key without holding it."""

import os
import re
from collections.abc import Mapping

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


class UnsetVariable(Exception):
    """Its text is the reference, such as `${NAME}`."""


def fill_in(text: str, env: Mapping[str, str]) -> str:
    """Replaces each reference with its value. Raises UnsetVariable for one that has neither a value nor a default."""

    def value_of(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if default is not None:
            return env.get(name) or os.path.expanduser(default)  # noqa: PTH111 (it need not be a path)
        if name not in env:
            raise UnsetVariable(reference[0])
        return env[name]

    return REFERENCE.sub(value_of, text)
