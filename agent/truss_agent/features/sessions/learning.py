"""What a turn writes in its harness's memory, which would otherwise tell the model of turns that were rewound.

Memory is shared with other chats, so a change is a turn's only if its own tool call went there and no other turn's did.
"""

import asyncio
import contextlib
import os
import weakref
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from truss_agent.features.sessions.surroundings import checkout_behind
from truss_agent.features.skills.places import resolve
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.atomic import replacing, write_new
from truss_agent.machine.files.folders import counterpart_of
from truss_agent.machine.files.unlinked import read_unlinked, unlinked_folder
from truss_agent.machine.sandbox.policy import Access
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.spool.events import SessionEvents
from truss_api import limits
from truss_api.home import Home
from truss_api.v1.common_pb2 import ToolCall
from truss_api.v1.item_pb2 import NOTICE_LEVEL_INFO, NOTICE_LEVEL_WARNING
from truss_link.node_pb2 import SessionSpec

_MEMORY_TOOL = "memory"


class Lesson(msgspec.Struct):
    """One turn's change to one file. None is a file that is not there."""

    turn_id: str
    path: str
    before: bytes | None
    after: bytes | None
    taken_back: bool = False


@dataclass(eq=False)
class Watch:
    """One turn at work, beside the memory files that match `patterns`."""

    turn_id: str
    patterns: Sequence[Path]
    sandbox: Sandbox
    before: dict[Path, bytes] = field(default_factory=dict)
    wrote: bool = False
    another_wrote: bool = False

    def read(self) -> dict[Path, bytes]:
        files = {}
        for pattern in self.patterns:
            for path in Path(os.path.realpath(pattern.parent)).glob(pattern.name):
                # A link that an agent made must not lead the node to a file that is not the agent's to write.
                if not self.sandbox.mechanism or self.sandbox.enclosure.policy.access(path) is Access.WRITE:
                    with contextlib.suppress(OSError):
                        files[path] = read_unlinked(path, limits.MIB)
        return files

    def is_touched_by(self, tool: ToolCall) -> bool:
        named = "\n".join([tool.command.text, *tool.paths])
        folders = [Path(*pattern.parent.parts[-2:]) for pattern in self.patterns]
        return (tool.name or tool.title).split()[:1] == [_MEMORY_TOOL] or any(str(each) in named for each in folders)


def memory_patterns(harness: Located, spec: SessionSpec) -> list[Path]:
    """This blocks."""
    folder = Path(os.path.realpath(spec.folder))
    if checkout := checkout_behind(spec):
        folder = counterpart_of(folder, Path(checkout))
    found = (resolve(harness, pattern, folder) for pattern in harness.declaration.entry.reads.memory)
    return [path for path, in_project in filter(None, found) if not in_project]  # checkpoints hold a project's files


class Lessons:
    """Of all the node's sessions."""

    def __init__(self, home: Home) -> None:
        self._folder = home.node / "lessons"
        self._watches: weakref.WeakSet[Watch] = weakref.WeakSet()

    async def begin(self, turn_id: str, patterns: Sequence[Path], sandbox: Sandbox) -> Watch:
        watch = Watch(turn_id, patterns, sandbox)
        watch.another_wrote = any(other.wrote for other in self._beside(watch))
        self._watches.add(watch)
        watch.before = await asyncio.to_thread(watch.read)
        return watch

    def follow(self, watch: Watch, tool: ToolCall) -> None:
        if not watch.wrote and watch.is_touched_by(tool):
            watch.wrote = True
            for other in self._beside(watch):
                other.another_wrote = True

    async def end(self, session_id: str, watch: Watch) -> None:
        """Raises OSError."""
        after = await asyncio.to_thread(watch.read) if watch.wrote else watch.before
        self._watches.discard(watch)
        lessons = [
            Lesson(watch.turn_id, str(path), watch.before.get(path), after.get(path))
            for path in sorted(watch.before.keys() | after.keys())
            if watch.before.get(path) != after.get(path) and _is_whole(watch.before.get(path), after.get(path))
        ]
        if lessons and not watch.another_wrote:
            await asyncio.to_thread(lambda: self._save(session_id, self._load(session_id) + lessons))

    def settle(self, session_id: str, rewound_turn_ids: Collection[str]) -> list[str]:
        """Takes back the lessons of rewound turns, and puts back those of turns that were returned to.

        Returns the files that it changed. It blocks, and raises OSError.
        """
        lessons = self._load(session_id)
        due = [each for each in reversed(lessons) if each.turn_id in rewound_turn_ids and not each.taken_back]
        due += [each for each in lessons if each.turn_id not in rewound_turn_ids and each.taken_back]
        for lesson in due:
            old, new = (lesson.before, lesson.after) if lesson.taken_back else (lesson.after, lesson.before)
            _change(Path(lesson.path), old, new)
            lesson.taken_back = not lesson.taken_back
            self._save(session_id, lessons)
        return sorted({lesson.path for lesson in due})

    def forget(self, session_id: str) -> None:
        (self._folder / session_id).unlink(missing_ok=True)

    def _beside(self, watch: Watch) -> list[Watch]:
        return [other for other in self._watches if other is not watch and other.patterns == watch.patterns]

    def _load(self, session_id: str) -> list[Lesson]:
        try:
            return msgspec.json.decode((self._folder / session_id).read_bytes(), type=list[Lesson])
        except (FileNotFoundError, msgspec.DecodeError):
            return []

    def _save(self, session_id: str, lessons: list[Lesson]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with replacing(self._folder / session_id) as draft:
            write_new(draft, msgspec.json.encode(lessons), 0o600)


def changed(present: bytes | None, old: bytes | None, new: bytes | None) -> bytes | None:
    """What `present` is after the change from `old` to `new`. Lines that others have written since stay."""
    if present in (old, new):
        return new
    if present is None:
        return None
    old_lines, new_lines = Counter((old or b"").splitlines()), Counter((new or b"").splitlines())
    unwanted, kept = old_lines - new_lines, []
    for line in reversed(present.splitlines()):
        if unwanted[line]:
            unwanted[line] -= 1
        else:
            kept.append(line)
    added = [line for line in (new or b"").splitlines() if line not in old_lines and line not in kept]
    return b"".join(line + b"\n" for line in [*reversed(kept), *added])


def _is_whole(*contents: bytes | None) -> bool:
    return all(len(content or b"") < limits.MIB for content in contents)


def _change(path: Path, old: bytes | None, new: bytes | None) -> None:
    try:
        present = read_unlinked(path)
    except FileNotFoundError:
        present = None
    if (wanted := changed(present, old, new)) == present:
        return
    with unlinked_folder(path.parent, make=True) as folder:
        if wanted is None:
            os.unlink(path.name, dir_fd=folder)
        else:
            with replacing(Path(path.name), folder) as draft:
                write_new(draft, wanted, 0o600, folder)


class Learner:
    """One session's part. Nothing that goes wrong here stops a turn."""

    def __init__(self, lessons: Lessons, events: SessionEvents) -> None:
        self._lessons = lessons
        self._events = events
        self._patterns: list[Path] = []
        self._watch: Watch | None = None

    async def before_start(self, harness: Located, spec: SessionSpec) -> None:
        """A harness reads its memory as it starts."""
        self._patterns = await asyncio.to_thread(memory_patterns, harness, spec)
        try:
            paths = await asyncio.to_thread(self._lessons.settle, self._events.session_id, set(spec.rewound_turn_ids))
        except OSError as error:
            self._events.notice(NOTICE_LEVEL_WARNING, "The agent's memory may tell it of rewound turns", str(error))
        else:
            if paths:
                title = "What this chat wrote in the agent's memory now matches the conversation"
                self._events.notice(NOTICE_LEVEL_INFO, title, "\n".join(paths))

    async def begin(self, turn_id: str, sandbox: Sandbox) -> None:
        if self._patterns and not self._watch:
            self._watch = await self._lessons.begin(turn_id, self._patterns, sandbox)

    def follow(self, tool: ToolCall) -> None:
        if self._watch:
            self._lessons.follow(self._watch, tool)

    async def end(self) -> None:
        watch, self._watch = self._watch, None
        if watch:
            with contextlib.suppress(OSError):
                await self._lessons.end(self._events.session_id, watch)
