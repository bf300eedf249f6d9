"""How checks went on a target's commits. All of a project's worktrees on this host share one run."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.proving import Prover
from truss_agent.features.worktrees.runs import Check
from truss_agent.features.worktrees.supplies import fetch_files_of
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.task_pb2 import EVIDENCE_KIND_TARGET_CHECK, Evidence
from truss_link.terms_pb2 import SandboxTerms

# A result also depends on what is outside the commit, such as a service or the date.
_KEPT_SECONDS = 24 * 3600
# A set-up mostly fails for a passing reason, such as the network.
_PROBLEM_KEPT_SECONDS = 600


class Tried(msgspec.Struct):
    """One check on one commit."""

    # Serialized Evidence, oldest first. With a `problem`, that of the set-up if it is to blame.
    runs: list[bytes] = []
    # The tests that failed in any of them.
    failed_names: set[str] = set()
    # Why it could not be run, as a sentence.
    problem: str = ""

    @property
    def evidence(self) -> list[Evidence]:
        return [Evidence.FromString(each) for each in self.runs]

    @property
    def passed(self) -> bool:
        return not self.problem and self.evidence[-1].passed


class TargetRuns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By project and commit.
        self._trying: WeakValueDictionary[tuple[Path, str], asyncio.Lock] = WeakValueDictionary()

    async def of_last_check(self, prover: Prover, commit: str, terms: SandboxTerms, *, flaky: bool) -> Tried:
        """The prover's other checks run before it, since it may need what they build.

        It is run once. One that is known to be `flaky` has to fail twice.
        """
        async with self._trying.setdefault((prover.repository.folder, commit), asyncio.Lock()):
            file = self._file(prover, prover.checks, commit, terms)
            tried = _read(file) or await self._run(prover, commit, terms, Tried())
            if flaky and not (tried.problem or tried.passed) and len(tried.runs) == 1:
                tried = await self._run(prover, commit, terms, tried)
            return tried

    async def _run(self, prover: Prover, commit: str, terms: SandboxTerms, earlier: Tried) -> Tried:
        """Keeps the results of the other checks too, where it has none."""
        file = self._file(prover, prover.checks, commit, terms)
        set_up: list[Evidence] = []
        try:
            await fetch_files_of(prover.repository, commit)
            *others, last = await replace(prover, report=set_up.append).survey(commit)
        except (JobFailed, TrussError, OSError) as error:
            failed = [_stored(each, commit) for each in set_up if not each.passed]
            return self._keep(file, Tried(failed, problem=valid_text(str(error)).partition("\n")[0]))
        for count, run in enumerate(others, 1):
            other = self._file(prover, prover.checks[:count], commit, terms)
            if not _read(other):
                self._keep(other, Tried([_stored(run.evidence, commit)], run.failed_names))
        last.evidence.rerun = bool(earlier.runs)
        runs = [*earlier.runs, _stored(last.evidence, commit)]
        return self._keep(file, Tried(runs, earlier.failed_names | last.failed_names))

    def _file(self, prover: Prover, checks: Sequence[Check], commit: str, terms: SandboxTerms) -> Path:
        """Named by all that Truss itself would do differently."""
        settings, commands = prover.settings, [check.command for check in checks]
        openings = sorted((each.kind, each.target) for each in terms.openings)
        facts = prover.repository.folder, commit, commands, settings.setup, settings.timeout, prover.foreign
        return self._folder / hashlib.sha256(ascii((facts, terms.level, openings)).encode()).hexdigest()

    def _keep(self, file: Path, tried: Tried) -> Tried:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for old in self._folder.iterdir():
            if _age(old) > _KEPT_SECONDS:
                old.unlink()
        with replacing(file) as draft:
            draft.write_bytes(msgspec.msgpack.encode(tried))
        return tried


def _read(file: Path) -> Tried | None:
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):  # a power cut may have emptied it
        tried = msgspec.msgpack.decode(file.read_bytes(), type=Tried)
        if _age(file) <= (_PROBLEM_KEPT_SECONDS if tried.problem else _KEPT_SECONDS):
            return tried
    return None


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime


def _stored(evidence: Evidence, commit: str) -> bytes:
    evidence.kind, evidence.commit = EVIDENCE_KIND_TARGET_CHECK, commit
    return evidence.SerializeToString()
