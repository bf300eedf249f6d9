"""What stands between a command and its process: a sandbox, or nothing."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Start:
    """How a process is really started."""

    argv: Sequence[str]
    env: Mapping[str, str]
    # It inherits these, besides its standard streams.
    descriptors: Sequence[int] = ()
    # Runs in the new process, before its program.
    before_exec: Callable[[], None] | None = None
    # The command is a child of this process, which exits with 128 + N if signal N kills that.
    wrapped: bool = False
    # In place of `before_exec`, for a program that is trusted: runs in a thread that then starts it.
    in_thread: Callable[[], None] | None = None


class Confinement(Protocol):
    def enclose(
        self, argv: Sequence[str], env: Mapping[str, str], folder: Path
    ) -> contextlib.AbstractAsyncContextManager[Start]:
        """The process is started inside the block. Raises OSError."""


class _Unconfined:
    @contextlib.asynccontextmanager
    async def enclose(self, argv: Sequence[str], env: Mapping[str, str], folder: Path) -> AsyncIterator[Start]:
        yield Start(argv, env)


# For what is the person's own, such as their terminal.
UNCONFINED: Confinement = _Unconfined()
