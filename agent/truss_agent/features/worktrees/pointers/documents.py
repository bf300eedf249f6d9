"""JSON, TOML and INI files as plain data, whatever shape an agent gave them."""

import configparser
import json
import tomllib


def parsed(path: str, text: str) -> object:
    """None if it is not valid. A file that is empty, or is not there, has nothing in it."""
    try:
        if path.endswith(".json"):
            return json.loads(text or "{}")
        if path.endswith((".toml", "Pipfile")):
            return tomllib.loads(text)
        sections = configparser.ConfigParser(interpolation=None, strict=False)
        sections.read_string(text)
        return {name: dict(section) for name, section in sections.items()}
    except (ValueError, RecursionError, configparser.Error):
        return None


def part_of(document: object, *keys: str) -> object:
    """None if there is no such part."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def table_of(document: object, *keys: str) -> dict[str, object]:
    part = part_of(document, *keys)
    return part if isinstance(part, dict) else {}


def strings_of(part: object) -> list[str]:
    return [each for each in part if isinstance(each, str)] if isinstance(part, list) else []
