"""Skills: short instructions in SKILL.md files, built in or the project's own, chosen by their descriptions."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from python_vibe.formats import results
from python_vibe.project.workspace import Refused, Workspace

# A later folder's skill replaces an earlier one of the same name.
FOLDERS = ("skills", ".claude/skills", ".agents/skills", ".python-vibe/skills")
_MAX_HEADER = 10_000
# Words that say nothing about which skill is wanted.
_GENERIC = """
    a about add after all an and any are as ask asked asks at be before by can change class code create do does each
    existing file fix for from function has have how if in into is it its make method module must need needs new no not
    of on one or other our please project python should skill so some task that the their them then this to up update
    use used user using want wants we what when whenever where which will with work write you your
"""


class Skill(NamedTuple):
    name: str
    description: str
    body: str


def load_skills(root: Path) -> dict[str, Skill]:
    """The project's skills by name, then the built-in ones that it does not replace."""
    own: dict[str, Skill] = {}
    for folder in FOLDERS:
        for file in sorted((root / folder).glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
            with suppress(Refused):
                skill = _parse(file.parent.name, Workspace(root).read(file))
                own[skill.name] = skill
    return own | {skill.name: skill for skill in _built_in() if skill.name not in own}


def choose(skills: Iterable[Skill], request: str) -> Skill | None:
    """The skill whose description shares most with the request: two telling words at least, or its whole name."""
    asked = _words(request)

    def score(skill: Skill) -> int:
        name, described = _words(skill.name), _words(skill.description)
        return len(asked & (name | described)) + (bool(name) and name <= asked)

    best = max(skills, key=score, default=None)
    return best if best and score(best) >= 2 else None


@cache
def _built_in() -> list[Skill]:
    files = sorted(Path(__file__).parent.glob("*/SKILL.md"))
    return [_parse(file.parent.name, file.read_text(encoding="utf-8")) for file in files]


def _parse(folder: str, text: str) -> Skill:
    import yaml

    parts = re.split(r"^---[ \t]*$", text.lstrip(), maxsplit=2, flags=re.MULTILINE)
    header, body = parts[1:] if len(parts) == 3 and not parts[0] else ("", text)
    try:
        keys = yaml.load(header[:_MAX_HEADER], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Most often an unquoted colon in the description.
        keys = dict(re.findall(r"^(\w+): *(.*)", header, re.MULTILINE))
    pairs = keys.items() if isinstance(keys, dict) else ()
    known = {key.lower(): value for key, value in pairs if isinstance(value, str)}
    body = body.strip()
    if len(body) > results.MAX_OUTPUT:
        body = f"{body[: results.MAX_OUTPUT]}\n[...]"
    return Skill((known.get("name") or folder).lower(), known.get("description", ""), body)


@lru_cache(maxsize=256)
def _words(text: str) -> frozenset[str]:
    """Stems of the plain words. Code in backticks, paths and identifiers are not about the kind of work."""
    prose = re.sub(r"`[^`\n]{0,200}`", " ", text.lower())
    plain = [word for word in (token.strip(".") for token in re.findall(r"[\w./]+", prose)) if word.isalpha()]
    return frozenset(map(_stem, plain)) - _generic()


@cache
def _generic() -> frozenset[str]:
    return frozenset(map(_stem, _GENERIC.split()))


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w\w\w)(?:ing|ed|es|e|(?<!s)s)$", "", word)
