"""Calls up the layers. A layer declares its hooks in its `hooks.py`, and `app/wiring.py` says what each one runs."""

from collections.abc import Awaitable, Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from truss_server.core.store.transaction import Changes, Reader, Transaction

Db = TypeVar("Db", bound=Reader)
P = ParamSpec("P")
T = TypeVar("T")

# Far more than any write needs. Past it, one write fails rather than holds the writer for good.
_MOST_ROUNDS = 100


class Hook(Generic[Db, P, T]):
    """Its handlers run in order, inside the caller's read or write, and the last one's answer is returned."""

    async def __call__(self, db: Db, /, *args: P.args, **kwargs: P.kwargs) -> T:
        for handler in db.handlers[self]:
            answer: T = await handler(db, *args, **kwargs)
        return answer

    def runs(self, *handlers: Callable[Concatenate[Db, P], Awaitable[T]]) -> tuple[object, tuple[Any, ...]]:
        """An entry of `Handlers`, with its types checked."""
        return self, handlers


def until_quiet(
    *followers: Callable[[Transaction, Changes], Awaitable[None]],
) -> Callable[[Transaction], Awaitable[None]]:
    """Gives each follower a write's changes, and then those that they made, until they make no more."""

    async def follow(tx: Transaction) -> None:
        seen = 0
        for _ in range(_MOST_ROUNDS):
            if not (news := tx.changes[seen:]):
                return
            seen += len(news)
            for follower in followers:
                await follower(tx, news)
        raise RuntimeError("What follows from this write never came to rest.")

    return follow
