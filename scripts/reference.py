"""Writes the generated halves of docs/cli.md and docs/api.md, from the commands and the protos."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet

from truss_api.enums import word
from truss_api.v1.token_pb2 import Role
from truss_clients.cli.main import LazyGroup
from truss_clients.cli.tree import COMMANDS
from truss_server.core.auth.roles import ROLES

ROOT = Path(__file__).parents[1]
MARK = "<!-- `make gen` writes all below. -->"
# The conventions cover these.
USUAL_OPTIONS = {"--json": "[--json]", "--quiet": "[-q]"}
USUAL_FIELDS = {"request_id", "page_size", "page_token", "next_page_token"}
# Field numbers in descriptor.proto, of which a comment's path is made.
MESSAGES, ENUMS, SERVICES, MEMBERS, NESTED = 4, 5, 6, 2, 3

Comments = dict[tuple[int, ...], str]


def commands(group: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    for name in group.commands:
        member = group.get_command(None, name)
        if not path:
            yield f"\n### {name}\n"
        if isinstance(member, LazyGroup):
            yield from [f"{member.help}\n"] * (not path)
            yield from commands(member, (*path, name))
            continue
        usage, notes = [*path, name], []
        for parameter in member.params:
            flag = "" if parameter.param_type_name == "argument" else parameter.opts[0]
            choices = parameter.type_descriptor.choices
            value = "|".join(choices) if choices else parameter.metavar or parameter.name.upper()
            switch = "|".join([flag, *parameter.secondary_opts])
            spelt = switch if getattr(parameter, "is_flag", False) else f"{flag} {value}".strip()
            usage.append(
                USUAL_OPTIONS.get(flag) or (spelt if parameter.required or spelt.startswith("[") else f"[{spelt}]")
            )
            if parameter.help and flag not in USUAL_OPTIONS:
                notes.append(f"  - `{', '.join(parameter.opts) if flag else value}`: {parameter.help}")
        yield f"- **`{' '.join(usage)}`**  \n  {' '.join(member.help.split())}"
        yield from notes


def api(file: FileDescriptorProto) -> Iterator[str]:
    said = {tuple(each.path): " ".join(each.leading_comments.split()) for each in file.source_code_info.location}
    yield f"\n### {Path(file.name).name}"
    for index, service in enumerate(file.service):
        yield f"\n**{service.name}.** {said[SERVICES, index]}\n\n| RPC | open to | |\n|---|---|---|"
        for number, method in enumerate(service.method):
            roles = ROLES.get(f"/{file.package}.{service.name}/{method.name}")
            who = "anyone" if roles is None else ", ".join(word(Role, role) for role in sorted(roles)) or "the hub"
            streams = " (stream)" * (method.server_streaming or method.client_streaming)
            yield f"| `{method.name}`{streams} | {who} | {said[SERVICES, index, MEMBERS, number]} |"
    yield ""
    for index, enum in enumerate(file.enum_type):
        prefix = enum.value[0].name.removesuffix("UNSPECIFIED")
        values = [
            (f"`{v.name.removeprefix(prefix)}`", said[ENUMS, index, MEMBERS, n]) for n, v in enumerate(enum.value)
        ]
        yield from _entry(enum.name, said[ENUMS, index], values[0 if values[0][1] else 1 :])
    for index, message in enumerate(file.message_type):
        yield from _message(message, message.name, (MESSAGES, index), said)


def _message(message: DescriptorProto, name: str, path: tuple[int, ...], said: Comments) -> Iterator[str]:
    maps = {each.name: each for each in message.nested_type if each.options.map_entry}
    fields = [
        (f"`{field.name}` {_type(field, maps)}", said[*path, MEMBERS, number])
        for number, field in enumerate(message.field)
        if field.name not in USUAL_FIELDS
    ]
    if fields or said[path] or not name.endswith(("Request", "Response")):
        yield from _entry(name, said[path], fields)
    for index, nested in enumerate(message.nested_type):
        if nested.name not in maps:
            yield from _message(nested, f"{name}.{nested.name}", (*path, NESTED, index), said)


def _entry(name: str, comment: str, members: list[tuple[str, str]]) -> Iterator[str]:
    listed = " · ".join(f"{member} ({note.removesuffix('.')})" if note else member for member, note in members)
    yield " ".join(filter(None, (f"- **{name}**", comment, listed)))


def _type(field: FieldDescriptorProto, maps: dict[str, DescriptorProto]) -> str:
    name = (
        field.type_name.rpartition(".")[2] or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    )
    if name in maps:
        return f"map of {_type(maps[name].field[1], {})}"
    return f"{name}[]" if field.label == field.LABEL_REPEATED else f"{name}?" if field.proto3_optional else name


def protos() -> list[FileDescriptorProto]:
    with tempfile.NamedTemporaryFile() as image:
        options = ("-Iproto", "--include_source_info", f"--descriptor_set_out={image.name}")
        sources = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("proto/truss_api/v1/*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *sources], cwd=ROOT, check=True)
        return sorted(FileDescriptorSet.FromString(image.read()).file, key=lambda file: file.name)


def write(name: str, lines: Iterator[str]) -> None:
    page = ROOT / "docs" / name
    text = "\n".join([page.read_text().partition(MARK)[0] + MARK, *lines])
    page.write_text(text.replace("\n\n\n", "\n\n").rstrip() + "\n")


if __name__ == "__main__":
    write("cli.md", commands(LazyGroup("trussctl", COMMANDS)))
    write("api.md", (line for file in protos() for line in api(file)))
