"""Skills: instructions that the model sees by name and description, and reads when it needs them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION_LENGTH = 1024


@dataclass(frozen=True)
class Skill:
    description: str
    path: Path


@dataclass
class Catalogue:
    skills: dict[str, Skill] = field(default_factory=dict)
    # A sentence for each file that was left out.
    problems: list[str] = field(default_factory=list)


def find_skills(folder: Path) -> Catalogue:
    """`NAME.md` wins over `NAME/SKILL.md`."""
    nested = {path.parent.name: path for path in sorted(folder.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))}
    flat = {path.stem: path for path in sorted(folder.glob("*.[Mm][Dd]")) if path.stem.lower() != "readme"}
    catalogue = Catalogue()
    for name, path in [*flat.items(), *((name, path) for name, path in nested.items() if name not in flat)]:
        try:
            fields = _front_matter(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            catalogue.problems.append(f"The skill {path} is not UTF-8; save it as UTF-8.")
        except OSError as error:
            catalogue.problems.append(f"Cannot read the skill {path}: {error.strerror}.")
        else:
            if description := fields.get("description"):
                catalogue.skills.setdefault(fields.get("name") or name, Skill(description[:_DESCRIPTION_LENGTH], path))
            else:
                catalogue.problems.append(f"The skill {path} needs front matter: a `description:` between `---` lines.")
    return catalogue


def _front_matter(text: str) -> dict[str, str]:
    block = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    try:
        fields = yaml.load(block, yaml.BaseLoader)
    except yaml.YAMLError:
        # Many published skills have a bare colon in their description, which other agents accept.
        fields = dict(re.findall(r"^(\w+):(.*)", block, re.MULTILINE))
    pairs = fields.items() if isinstance(fields, dict) else ()
    return {key.lower(): " ".join(value.split()) for key, value in pairs if isinstance(value, str)}
