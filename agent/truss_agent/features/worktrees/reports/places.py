"""Works out a failed test's file and line, which few reports state: most have them only in the text of the failure."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

# As in `tests/test_sum.py:12`, or Python's `File "tests/test_sum.py", line 12`.
_FRAME = re.compile(r"""(?<![^\s"'(])([^\s"'():]{1,400})(?::|", line )(\d{1,7})\b""")
_WORD = re.compile(r"[^\W_]+")


class Places:
    def __init__(self, top: Path, subfolder: str, tracked: Iterable[str]) -> None:
        """`subfolder` is where the check ran, and `tracked` are the commit's files."""
        self._top = top
        self._subfolder = subfolder
        self._by_name: dict[str, list[str]] = {}
        for path in tracked:
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    def from_the_top(self, text: str) -> str:
        """Without the folder's own path, so that it reads the same from any checkout."""
        return text.replace(f"file://{self._top}/", "").replace(f"{self._top}/", "")

    def of_test(self, stated: str, suite: str, details: str) -> tuple[str, int]:
        """One of the commit's files, or nothing. A line in the test's own file comes before one in what it calls."""
        own = self._find(self.from_the_top(stated), suite) or self._find(suite, suite)
        frames = [(path, int(line)) for name, line in _FRAME.findall(details) if (path := self._find(name, suite))]
        if own:
            return own, next((line for path, line in frames if path == own), 0)
        return next((frame for frame in frames if _is_test(frame[0])), frames[0] if frames else ("", 0))

    def _find(self, name: str, suite: str) -> str:
        """A runner's paths start at its own root, and Go's at the package, which `suite` then names."""
        name = posixpath.normpath(name)
        fitting = [path for path in self._by_name.get(posixpath.basename(name), ()) if f"/{path}".endswith(f"/{name}")]
        words = set(_WORD.findall(suite))

        def fitness(path: str) -> tuple[int, bool, int]:
            folder = posixpath.dirname(path)
            is_its_package = "/" not in name and f"/{suite}".endswith(f"/{folder}")
            shared = len(words.intersection(_WORD.findall(folder)))
            return is_its_package * len(folder), path == posixpath.join(self._subfolder, name), shared

        return max(fitting, key=fitness, default="")


def _is_test(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return name != "conftest.py" and ("test" in name or "spec" in name)
