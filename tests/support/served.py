"""The services that a hub answers for."""

from pathlib import Path

from truss_api.home import Home
from truss_server.app.hub import Hub
from truss_server.app.services import descriptors

DESCRIPTORS = descriptors(Hub(Home(Path("never-opened"))))
