"""The keys that this host keeps for profiles, which 0.1.0 had stored in the hub."""

import copy
from collections.abc import Mapping

import msgspec

from truss_api.home import Home
from truss_api.v1.harness_pb2 import HarnessDefinition


def read_kept_keys(home: Home) -> tuple[dict[str, str], list[str]]:
    """By the `${NAME}` that stands for each; and the file's fault, if it has one."""
    try:
        kept = msgspec.json.decode(home.kept_keys.read() or "{}", type=dict[str, str])
    except (OSError, ValueError) as error:
        return {}, [f"The keys in {home.kept_keys.path} cannot be read: {error}"]
    return {f"${{{name}}}": key for name, key in kept.items()}, []


def with_kept_keys(definition: HarnessDefinition, kept: Mapping[str, str]) -> HarnessDefinition:
    whole = copy.deepcopy(definition)
    whole.env.update({name: kept.get(value, value) for name, value in definition.env.items()})
    for words in (whole.command, whole.args):
        words[:] = [kept.get(word, word) for word in words]
    return whole
