"""What commands give, in a form that is the same on any machine and day, and how two such records differ."""

import json
import re
import shlex

from truss_server.chat.exports.markdown import plain

_PATTERNS = {
    "TIME": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:\d\d| UTC)?",
    "DAY": r"\d{4}-\d\d-\d\d",
    "SECRET": r"truss1?_[\w-]{40,}",
    "PORT": r"(?<=127\.0\.0\.1:)\d+",
    "ID": r"(?<![0-9a-zA-Z])([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,64})(?![0-9a-zA-Z])",
}
# Fields that hold a measure, a counter or a fact of the machine. Only their types are kept.
_VARYING = (
    "revision|cursor|version|.*Pid|sandboxPort|(work|mean|agent)Seconds|seconds|.*Ms|platform|cpuCount|memorySize"
)


class Recorder:
    """Runs `trussctl`. In a command line, `{name}` stands for a value that was kept under that name."""

    def __init__(self, stack):
        self._stack = stack
        self._kept = {}
        self._given = {}

    def __call__(self, line, keep=None, varying=None, part=None, **options):
        """Records its exit status and its stdout, and returns that. `keep` names it.

        Of the fields that `varying` matches, only the types are recorded. `part` picks what is recorded from its JSON.
        """
        done = self._run(line, **options)
        printed = [json.loads(each) for each in done.stdout.splitlines()] if "--json" in line else done.stdout
        self._note(
            line, done, stdout=_steady(part(printed) if part else printed, "|".join(filter(None, (_VARYING, varying))))
        )
        if keep:
            self.keep(keep, printed.strip())
        return printed

    def for_people(self, line, **options):
        """For a table or prose, whose wording no script may rely on. Records whether there is any."""
        done = self._run(line, **options)
        self._note(line, done, prints=bool(done.stdout))
        return done.stdout

    def peek(self, line):
        """Its JSON, unrecorded."""
        return [json.loads(each) for each in self._run(f"{line} --json").stdout.splitlines()]

    def keep(self, name, value):
        self._kept[name] = value

    def note(self, line, **given):
        """For a command that something else ran."""
        repeats = sum(each.partition("  # ")[0] == line for each in self._given)
        self._given[f"{line}  # {repeats + 1}" if repeats else line] = given

    @property
    def record(self):
        places = {str(self._stack.root): "ROOT", str(self._stack.scripts): "SCRIPTS"}
        places[plain(str(self._stack.root))] = "ROOT"  # as Markdown has it
        ids = {value: name for name, value in self._kept.items() if re.fullmatch(r"[0-9a-f]{8,}", value)}
        names = places | ids | {value[:8]: f"{name}:8" for value, name in ids.items()}
        return {line: _normal(given, names) for line, given in self._given.items()}

    def _run(self, line, **options):
        words = [word.format_map(self._kept) for word in shlex.split(line)]
        return self._stack.trussctl(*words, check=False, **options)

    def _note(self, line, done, **given):
        failure = {"says why": bool(done.stderr or done.stdout)} if done.returncode else {}
        print(f"$ {line}: {done.returncode}\n{done.stderr}", end="")
        self.note(line, status=done.returncode, **given, **failure)


def _steady(value, varying, varies=False):
    if isinstance(value, dict):
        return {key: _steady(inner, varying, varies or re.fullmatch(varying, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_steady(inner, varying, varies) for inner in value]
    return f"<{type(value).__name__}>" if varies else value


def _normal(value, names):
    if isinstance(value, dict):
        return {key: _normal(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_normal(inner, names) for inner in value]
    if isinstance(value, str):
        for text, name in names.items():
            value = value.replace(text, f"<{name}>")
        for name, pattern in _PATTERNS.items():
            value = re.sub(pattern, f"<{name}>", value)
    return value


def differences(old, new, path=""):
    """Each place where `new` lacks what `old` has. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, inner in old.items():
            yield from differences(inner, new.get(key), f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif old != new:
        yield path, old, new
