"""The other machines' hubs that this user has signed in to, by name."""

import os
import re
import shutil

from truss_api.channel import Target
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, LineFile, SavedHub

LOCAL = "local"


class Contexts:
    def __init__(self, home: Home) -> None:
        self._folder = home.contexts
        self._choice = LineFile(home.root / "context")

    @property
    def current(self) -> str:
        return os.environ.get("TRUSS_CONTEXT", "").strip() or self._choice.read() or LOCAL

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._folder.glob("*/hub"))

    def saved(self, name: str) -> SavedHub:
        if name == LOCAL or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name):
            raise TrussError(
                Reason.INVALID, f"A context's name is letters, digits, '.', '_' and '-', and not `{LOCAL}`."
            )
        return SavedHub(self._folder / name)

    def open(self, name: str) -> tuple[Target, str]:
        """Its hub and its token."""
        saved = self.saved(name)
        if (target := saved.target()) and (token := saved.token.read()):
            return target, token
        raise TrussError(Reason.NOT_FOUND, f"There is no context {name!r}. See `trussctl context list`.")

    def use(self, name: str) -> None:
        if name == LOCAL:
            self._choice.path.unlink(missing_ok=True)
        else:
            self.open(name)
            self._choice.write(name)

    def remove(self, name: str) -> None:
        shutil.rmtree(self.saved(name).folder)
        if self._choice.read() == name:
            self.use(LOCAL)
