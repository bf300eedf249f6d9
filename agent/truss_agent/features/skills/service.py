"""SkillService."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from truss_agent.features.skills import memory
from truss_agent.features.skills.folders import LONGEST_DESCRIPTION, SUFFIXES, SkillFolder, State
from truss_agent.features.skills.places import bounds_of, resolve
from truss_agent.features.skills.practices import practice_files
from truss_agent.features.skills.sharing import mark_shared
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.paging import page
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.errors import Reason, TrussError
from truss_api.v1 import skill_pb2 as pb

T = TypeVar("T")

_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")


class SkillService:
    def __init__(self, catalog: Catalog, checkouts: Checkouts, worktrees: Worktrees, sandboxes: Sandboxes) -> None:
        self._sandboxes = sandboxes
        self._worktrees = worktrees
        self._catalog = catalog
        self._checkouts = checkouts

    async def ListSkills(self, request: pb.ListSkillsRequest) -> pb.ListSkillsResponse:
        def list_all(skill_folders: list[SkillFolder]) -> pb.ListSkillsResponse:
            skills = [skill for _, skill in _skills_in(skill_folders)]
            skills.sort(key=lambda skill: (skill.harness, skill.project, skill.name.lower()))
            rows, token = page(skills, request.page_size, request.page_token)
            names = sorted({skill_folder.harness for skill_folder in skill_folders})
            return pb.ListSkillsResponse(skills=rows, next_page_token=token, harnesses=names)

        return await self._on_skill_folders(request.folder, "list", list_all)

    async def CreateSkill(self, request: pb.CreateSkillRequest) -> pb.CreateSkillResponse:
        description = " ".join(request.description.split())
        if not _NAME.fullmatch(request.name):
            raise TrussError(Reason.INVALID, "A skill's name is lower-case letters, digits and hyphens, at most 64.")
        if not 0 < len(description) <= LONGEST_DESCRIPTION:
            raise TrussError(
                Reason.INVALID, f"A skill needs a description of at most {LONGEST_DESCRIPTION} characters."
            )

        def create(skill_folders: list[SkillFolder]) -> pb.Skill:
            return _folder_of(skill_folders, request.harness, request.project).create(request.name, description)

        return pb.CreateSkillResponse(skill=await self._change(request.folder, "create", create))

    async def CopySkill(self, request: pb.CopySkillRequest) -> pb.CopySkillResponse:
        def copy(skill_folders: list[SkillFolder]) -> pb.Skill:
            source, skill = _find(skill_folders, request.path)
            return _folder_of(skill_folders, request.harness, request.project).copy_in(Path(skill.path), source.bounds)

        return pb.CopySkillResponse(skill=await self._change(request.folder, "copy", copy))

    async def MoveSkill(self, request: pb.MoveSkillRequest) -> pb.MoveSkillResponse:
        _check_state(request.state)

        def move(skill_folders: list[SkillFolder]) -> pb.Skill:
            skill_folder, skill = _find(skill_folders, request.path)
            moved = skill_folder.move(skill, request.state)
            if moved is not skill:
                moved.shared_with.extend(skill.shared_with)
            return moved

        return pb.MoveSkillResponse(skill=await self._change(request.folder, "move", move))

    async def ListMemoryFiles(self, request: pb.ListMemoryFilesRequest) -> pb.ListMemoryFilesResponse:
        files = await self._memory_files(request.folder, request.all_states)
        rows, token = page(files, request.page_size, request.page_token)
        return pb.ListMemoryFilesResponse(files=rows, next_page_token=token)

    async def MoveMemoryFile(self, request: pb.MoveMemoryFileRequest) -> pb.MoveMemoryFileResponse:
        _check_state(request.state)
        files = await self._memory_files(request.folder, all_states=True)
        if not (file := next((each for each in files if each.path == request.path), None)):
            raise TrussError(Reason.NOT_FOUND, f"There is no memory file at {request.path[:500]}.")
        old, new = Path(file.path), memory.path_for(file, request.state)
        paths = [Path(os.path.realpath(old.parent), each.name) for each in (old, new)]
        bounds = bounds_of(old, _folder(request.folder), self._sandboxes.secrets)
        async with self._checkouts.working(old.parent, "a memory file is being moved", paths):
            with naming_failures("move", file.path):
                return pb.MoveMemoryFileResponse(file=await asyncio.to_thread(memory.move, file, new, bounds))

    async def GetPracticeFiles(self, request: pb.GetPracticeFilesRequest) -> pb.GetPracticeFilesResponse:
        folder = enterable_folder(request.folder).resolve()
        checkout, foreign = self._worktrees.checkout_behind(folder), self._worktrees.is_foreign(folder)
        files = await asyncio.to_thread(practice_files, folder, checkout, self._sandboxes.secrets, foreign=foreign)
        return pb.GetPracticeFilesResponse(files=files)

    async def _installed(self) -> list[Located]:
        return [harness for _, harness in sorted((await self._catalog.all()).items()) if harness.row.available]

    async def _memory_files(self, folder: str, all_states: bool) -> list[pb.MemoryFile]:
        harnesses = await self._installed()

        def list_all() -> list[pb.MemoryFile]:
            where = _folder(folder)
            checkout = self._worktrees.checkout_behind(where) if where else ""
            with naming_failures("list", "the memory files"):
                secrets = self._sandboxes.secrets
                found = [
                    memory.memory_files(each, where, checkout, secrets, all_states=all_states) for each in harnesses
                ]
                files = [file for each in found for file in each]
                mark_shared(files)
                return files

        return await asyncio.to_thread(list_all)

    async def _change(self, folder: str, verb: str, work: Callable[[list[SkillFolder]], T]) -> T:
        """A project's skills are among its files."""

        def places(skill_folders: list[SkillFolder]) -> list[Path]:
            return [Path(os.path.realpath(each.folder_for(state))) for each in skill_folders for state in SUFFIXES]

        if not folder:
            return await self._on_skill_folders(folder, verb, work)
        paths = await self._on_skill_folders(folder, verb, places)
        async with self._checkouts.working(enterable_folder(folder), "a skill is being changed", paths):
            return await self._on_skill_folders(folder, verb, work)

    async def _on_skill_folders(self, folder: str, verb: str, work: Callable[[list[SkillFolder]], T]) -> T:
        harnesses = await self._installed()

        def run() -> T:
            where = _folder(folder)
            # In the home folder, a project's folder is the user's too.
            unique: dict[tuple[str, Path], SkillFolder] = {}
            for harness in harnesses:
                for pattern in harness.declaration.entry.reads.skills:
                    if found := resolve(harness, pattern, where):
                        path, of_project = found
                        name, bounds = harness.row.name, bounds_of(path, where, self._sandboxes.secrets)
                        unique.setdefault((name, path), SkillFolder(path, name, of_project, bounds))
            with naming_failures(verb, "the skill"):
                return work(list(unique.values()))

        return await asyncio.to_thread(run)


def _check_state(state: State) -> None:
    if state not in SUFFIXES:
        raise TrussError(Reason.INVALID, "Say whether it is to be enabled, disabled or trashed.")


def _skills_in(skill_folders: list[SkillFolder]) -> list[tuple[SkillFolder, pb.Skill]]:
    found = [(skill_folder, skill) for skill_folder in skill_folders for skill in skill_folder.skills()]
    mark_shared([skill for _, skill in found])
    return found


def _folder(text: str) -> Path | None:
    return enterable_folder(text).resolve() if text else None


def _folder_of(skill_folders: list[SkillFolder], harness: str, project: bool) -> SkillFolder:
    for each in skill_folders:
        if each.harness == harness and each.project == project:
            return each
    whose = "a project's" if project else "the user's"
    raise TrussError(Reason.UNSUPPORTED, f"{harness[:80]} is not installed here, or has no folder for {whose} skills.")


def _find(skill_folders: list[SkillFolder], path: str) -> tuple[SkillFolder, pb.Skill]:
    """Only what is listed can be moved or copied."""
    for skill_folder, skill in _skills_in(skill_folders):
        if skill.path == path:
            return skill_folder, skill
    raise TrussError(Reason.NOT_FOUND, f"There is no skill at {path[:500]}.")
