"""A folder of skills, with the folders beside it that hold those disabled and trashed. All of this blocks."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import yaml

from truss_agent.features.skills.bounds import LEADS_OUT, Bounds
from truss_agent.features.skills.places import address_of
from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.text import valid_text
from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import skill_pb2 as pb

State: TypeAlias = pb.SkillState.ValueType

FILE_NAME = "SKILL.md"
LONGEST_DESCRIPTION = 1024
# Each is as deep as the folder itself, so that a skill which is a relative link still leads to its files.
SUFFIXES = {pb.SKILL_STATE_ENABLED: "", pb.SKILL_STATE_DISABLED: ".disabled", pb.SKILL_STATE_TRASHED: ".trash"}

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TRASH_STAMP = re.compile(r"~\d+(?=\.md$|$)")
# Some harnesses sort skills into categories.
_DEEPEST = 3


@dataclass(frozen=True)
class SkillFolder:
    folder: Path
    harness: str
    project: bool
    bounds: Bounds

    def folder_for(self, state: State) -> Path:
        return self.folder.with_name(self.folder.name + SUFFIXES[state])

    def skills(self) -> Iterator[pb.Skill]:
        for state in SUFFIXES:
            for path in _skills_in(self.folder_for(state), 1, self.bounds):
                yield self._read(path, state)

    def create(self, name: str, description: str) -> pb.Skill:
        path = self._vacant(self.folder / name)
        front = yaml.safe_dump({"name": name, "description": description}, allow_unicode=True, sort_keys=False)
        path.mkdir()
        (path / FILE_NAME).write_text(f"---\n{front}---\n\n# {name}\n\n", encoding="utf-8")
        return self._read(path, pb.SKILL_STATE_ENABLED)

    def copy_in(self, source: Path, bounds: Bounds) -> pb.Skill:
        """Whole or not at all. A skill of one file becomes a folder, which every harness reads."""
        name = _TRASH_STAMP.sub("", source.name)
        source = bounds.require(source)
        path = self._vacant(self.folder / (name if source.is_dir() else Path(name).stem))
        draft = self.folder.with_name(f".truss-{new_id()}")
        try:
            if source.is_dir():
                shutil.copytree(source, draft, symlinks=True, copy_function=_copy)
            else:
                draft.mkdir()
                _copy(source, draft / FILE_NAME)
            draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return self._read(path, pb.SKILL_STATE_ENABLED)

    def move(self, skill: pb.Skill, state: State) -> pb.Skill:
        if state == skill.state:
            return skill
        source = Path(skill.path)
        name = _TRASH_STAMP.sub("", source.name) if skill.state == pb.SKILL_STATE_TRASHED else source.name
        if state == pb.SKILL_STATE_TRASHED:  # the trash may hold several of one name
            name = re.sub(r"(?=\.md$)|$", f"~{time.time_ns() // 10**6}", name, count=1)
        self.bounds.require(source.parent)
        path = self._vacant(self.folder_for(state) / source.relative_to(self.folder_for(skill.state)).with_name(name))
        source.rename(path)
        return self._read(path, state)

    def _vacant(self, path: Path) -> Path:
        self.bounds.require(path.parent)
        if os.path.lexists(path):
            raise TrussError(Reason.FILE_EXISTS, f"There is already a skill at {path}. Rename or trash that one first.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _read(self, path: Path, state: State) -> pb.Skill:
        file = (_skill_file(path) or path / FILE_NAME) if path.is_dir() else path
        skill = pb.Skill(harness=self.harness, project=self.project, state=state, file=address_of(file, self.bounds))
        skill.path = valid_text(str(path))
        fields, problem = _front_matter(file, self.bounds)
        skill.name = valid_text(fields.get("name") or _TRASH_STAMP.sub("", path.name).removesuffix(".md"))[:200]
        skill.description = valid_text(fields.get("description", ""))[:LONGEST_DESCRIPTION]
        if not problem and path.is_dir() and file.name != FILE_NAME:
            problem = f"Its file is named {file.name}, and most harnesses look only for {FILE_NAME}."
        skill.problem = valid_text(problem)
        return skill


def _skill_file(folder: Path) -> Path | None:
    return next(iter(sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))), None)


def _skills_in(folder: Path, depth: int, bounds: Bounds) -> Iterator[Path]:
    """At the top, a folder that has files and no skill at all is a skill that is broken."""
    for path in sorted(folder.glob("[!.]*")) if bounds.follow(folder) else ():
        if not path.is_dir():
            is_page = path.suffix.lower() == ".md" and path.stem.lower() != "readme"
            if depth == 1 and (is_page or not path.exists()):
                yield path
        elif not bounds.follow(path) or _skill_file(path):
            yield path
        elif depth < _DEEPEST:
            inside = list(_skills_in(path, depth + 1, bounds))
            own_files = [each for each in path.glob("*") if each.is_file() and each.name != "DESCRIPTION.md"]
            yield from inside or ([path] if depth == 1 and own_files else [])


def _front_matter(file: Path, bounds: Bounds) -> tuple[dict[str, str], str]:
    """Its fields, and its problem if it has one."""
    if not (real := bounds.follow(file)):
        return {}, f"It {LEADS_OUT}."
    if not file.is_file():
        return {}, "It is a link that leads nowhere." if file.is_symlink() else f"It has no {FILE_NAME}."
    try:
        if file.stat().st_size > limits.EDITABLE_FILE:
            return {}, f"{file.name} is over {limits.describe_size(limits.EDITABLE_FILE)}."
        with open(real, encoding="utf-8-sig", opener=open_unlinked) as opened:
            text = opened.read()
        if not (match := _FRONT_MATTER.match(text)):
            return {}, "It has no front matter: a name and a description between two lines of three dashes."
        loaded = yaml.load(match[1], yaml.BaseLoader)
    except UnicodeDecodeError:
        return {}, f"{file.name} is not UTF-8; save it as UTF-8."
    except OSError as error:
        return {}, f"{file.name} cannot be read: {error.strerror}."
    except yaml.YAMLError as error:
        return {}, f"Its front matter is not YAML: {getattr(error, 'problem', error)}. Put a value with `: ` in quotes."
    pairs = loaded.items() if isinstance(loaded, dict) else ()
    fields = {key: " ".join(value.split()) for key, value in pairs if isinstance(value, str)}
    return fields, "" if fields.get("description") else "Its front matter has no `description:`, in lower case."


def _copy(source: str | Path, copy: str | Path) -> None:
    with open(source, "rb", opener=open_unlinked) as reading, Path(copy).open("xb") as writing:
        shutil.copyfileobj(reading, writing)
        os.fchmod(writing.fileno(), os.fstat(reading.fileno()).st_mode & 0o777)
