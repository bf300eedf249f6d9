"""The hub, with a clock that is ahead by the seconds in the file that is its first argument."""

import functools
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from truss_server import main

if __name__ == "__main__":
    offset = Path(sys.argv.pop(1))

    def clock():
        return datetime.now(UTC) + timedelta(seconds=int(offset.read_text()))

    main.running_hub = functools.partial(main.running_hub, clock=clock)
    main.main()
