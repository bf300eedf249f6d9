"""The command palette's search of the app's commands."""

from itertools import islice

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

_MOST = 50


class Commands(Provider):
    """Textual's own matcher would read a title as markup."""

    async def discover(self) -> Hits:
        for command in islice(self.app.get_system_commands(self.screen), _MOST):
            yield DiscoveryHit(Content(command.title), command.callback, text=command.title)

    async def search(self, query: str) -> Hits:
        words = query.casefold().split()
        commands = self.app.get_system_commands(self.screen)
        fitting = (each for each in commands if all(word in each.title.casefold() for word in words))
        for rank, command in enumerate(islice(fitting, _MOST)):
            yield Hit(1 - rank / _MOST, Content(command.title), command.callback, text=command.title)
