"""What agents are told besides their prompts: practices, skills and memory."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.limits import describe_size
from truss_api.v1 import practice_pb2, skill_pb2
from truss_api.v1.skill_pb2 import SkillState
from truss_clients.cli.options import Folder, Harness, HostName
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.queries import folder_on_host

SkillPath = Annotated[str, typer.Argument(metavar="PATH", help="As `trussctl skill list -q` gives it.")]
State = Annotated[
    Literal["enabled", "disabled", "trashed"], typer.Argument(metavar="STATE", help="enabled, disabled or trashed.")
]
ForProject = Annotated[bool, typer.Option("--project", help="In the folder, rather than for the user.")]


async def show_practices(
    client: Client,
    session: Annotated[str, typer.Option("--session", metavar="SESSION", help="In place of a folder.")] = "",
    folder: Folder = ".",
    host: HostName = "",
    as_json: AsJson = False,
) -> None:
    """Print the TRUSS.md files that apply to a folder or a session, joined.

    $ trussctl practices show -C ~/src/shop
    """
    request = practice_pb2.GetPracticesRequest(session_id=session, host_id=host, folder=folder_on_host(folder))
    found = await client.call(client.practices.GetPractices, request)
    if as_json:
        print_json(found)
        return
    for file in (each for each in found.files if each.problem):
        screen.note(literal_line(file.problem), "warning")
    screen.print(literal(found.text.rstrip())) if found.text else screen.note("No TRUSS.md applies here.")


async def set_practices(
    client: Client, file: Annotated[Path, typer.Argument(metavar="FILE", help="`-` reads stdin.")]
) -> None:
    """Replace the practices that every project gets.

    $ trussctl practices set ~/notes/TRUSS.md
    """
    try:
        text = (sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise TrussError(Reason.INVALID, f"{file} is not UTF-8; save it as UTF-8.") from None
    previous = (await client.call(client.practices.GetPractices, practice_pb2.GetPracticesRequest())).files[0].text
    request = practice_pb2.SetGlobalPracticesRequest(text=text, previous_text=previous)
    await client.call(client.practices.SetGlobalPractices, request)


async def list_skills(
    client: Client, folder: Folder = ".", host: HostName = "", as_json: AsJson = False, quiet: Quiet = False
) -> None:
    """List the skills that each harness would load in a folder.

    $ trussctl skill list
    """
    request = skill_pb2.ListSkillsRequest(host_id=host, folder=folder_on_host(folder))
    print_list(
        await client.rows(client.skills.ListSkills, request, lambda page: page.skills),
        {
            "PATH": lambda skill: skill.path,
            "HARNESS": lambda skill: skill.harness,
            "STATE": lambda skill: word(SkillState, skill.state),
            "ABOUT": lambda skill: skill.problem or skill.description,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no skills. `trussctl skill new` makes one.",
    )


async def new_skill(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    description: Annotated[str, typer.Argument(metavar="DESCRIPTION", help="When an agent should use it.")],
    harness: Harness,
    project: ForProject = False,
    folder: Folder = ".",
    host: HostName = "",
) -> None:
    """Make a skill and print its path.

    $ trussctl skill new release "Tag a release and write its notes" -H claude
    """
    request = skill_pb2.CreateSkillRequest(name=name, description=description, harness=harness, project=project)
    request.host_id, request.folder = host, folder_on_host(folder)
    screen.print(literal_line((await client.call(client.skills.CreateSkill, request)).skill.path))


async def copy_skill(
    client: Client,
    path: SkillPath,
    harness: Harness,
    project: ForProject = False,
    folder: Folder = ".",
    host: HostName = "",
) -> None:
    """Copy a skill to another harness and print the copy's path.

    $ trussctl skill copy ~/.claude/skills/release -H pi
    """
    request = skill_pb2.CopySkillRequest(path=folder_on_host(path), harness=harness, project=project)
    request.host_id, request.folder = host, folder_on_host(folder)
    screen.print(literal_line((await client.call(client.skills.CopySkill, request)).skill.path))


async def move_skill(
    client: Client,
    path: SkillPath,
    state: State,
    folder: Folder = ".",
    host: HostName = "",
) -> None:
    """Turn a skill on or off, or put it in the trash, and print its new path.

    $ trussctl skill set ~/.claude/skills/release disabled
    """
    request = skill_pb2.MoveSkillRequest(path=folder_on_host(path), state=value_of(SkillState, state))
    request.host_id, request.folder = host, folder_on_host(folder)
    _print_moved((await client.call(client.skills.MoveSkill, request)).skill, state)


async def list_memory(
    client: Client,
    all_states: Annotated[bool, typer.Option("--all", help="Also those that are disabled or trashed.")] = False,
    folder: Folder = ".",
    host: HostName = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the instruction and memory files that each harness would load in a folder.

    $ trussctl memory list -C ~/src/shop
    """
    request = skill_pb2.ListMemoryFilesRequest(host_id=host, folder=folder_on_host(folder), all_states=all_states)
    files = await client.rows(client.skills.ListMemoryFiles, request, lambda page: page.files)
    print_list(
        [file for file in files if file.HasField("size")],
        {
            "PATH": lambda file: file.path,
            "HARNESS": lambda file: file.harness,
            "SIZE": lambda file: describe_size(file.size),
            "WRITTEN BY": lambda file: "the agent" if file.learned else "you",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No harness has any here.",
    )


async def move_memory(
    client: Client,
    path: Annotated[str, typer.Argument(metavar="PATH", help="As `trussctl memory list --all -q` gives it.")],
    state: State,
    folder: Folder = ".",
    host: HostName = "",
) -> None:
    """Turn an instruction or memory file on or off, or put it in the trash, and print its new path.

    $ trussctl memory set CLAUDE.md disabled
    """
    request = skill_pb2.MoveMemoryFileRequest(path=folder_on_host(path), state=value_of(SkillState, state))
    request.host_id, request.folder = host, folder_on_host(folder)
    _print_moved((await client.call(client.skills.MoveMemoryFile, request)).file, state)


def _print_moved(moved: skill_pb2.Skill | skill_pb2.MemoryFile, state: str) -> None:
    if moved.shared_with:
        readers = ", ".join(sorted([moved.harness, *moved.shared_with]))
        screen.note(literal_line(f"It is {state} for each harness that reads this copy: {readers}."), "warning")
    screen.print(literal_line(moved.path))
