"""The hub's and the node's logs: a JSON object a line, in files that rotate."""

import logging
from logging.handlers import RotatingFileHandler

from pythonjsonlogger.json import JsonFormatter

from truss_api import limits
from truss_api.home import Home

FILE_BYTES = 10 * limits.MIB
OLD_FILES = 4


def start_logging(home: Home, program: str, *, quiet: bool) -> None:
    """Only for the holder of that program's lock. Unless `quiet`, stderr gets plain lines too."""
    file = RotatingFileHandler(home.logs / f"{program}.log", maxBytes=FILE_BYTES, backupCount=OLD_FILES, delay=True)
    names = {"levelname": "level", "name": "source", "exc_info": "traceback"}
    file.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    handlers: list[logging.Handler] = [file] if quiet else [file, logging.StreamHandler()]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    logging.raiseExceptions = False  # the log's disk may be full
