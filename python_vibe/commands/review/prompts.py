"""The two ways to ask for a review: by instruction, or as the question that a tuned model was trained on."""

from collections.abc import Callable
from typing import NamedTuple

from python_vibe.formats import prompt, results
from python_vibe.formats.prompt import Turn, turn

SYSTEM = """\
You review code for bugs. Each line starts with its number and a bar.
Reply with one line for each real bug, in this form:
Line 12: what is wrong
Ignore style. If there is no bug, reply only: No findings"""


class Form(NamedTuple):
    # For a path, its lines and the numbers of those to show: prompts to try in turn, until one gets a review.
    prompts: Callable[[str, list[str], range], list[list[Turn]]]
    # Small models overlook more as the code gets longer.
    part_tokens: int


def _numbered(path: str, lines: list[str], part: range) -> list[list[Turn]]:
    first, last = part[0], part[-1]
    code = "\n".join(f"{number}| {lines[number - 1]}" for number in part)
    text = f"{path}, lines {first}-{last} of {len(lines)}\n{code}"
    reminder = (
        f'Reply only with lines such as "Line {first}: what is wrong", for lines {first}-{last}, or "No findings".'
    )
    return [[turn("system", SYSTEM), turn("user", request)] for request in (text, f"{text}\n\n{reminder}")]


def _question(path: str, lines: list[str], part: range) -> list[list[Turn]]:
    span = f":{part[0]}-{part[-1]}" if len(part) < len(lines) else ""
    request = prompt.opening(f"Review [{path}{span}] for bugs.", question=True)
    code = results.excerpt(path, part[0], lines[part[0] - 1 : part[-1]], len(lines))
    return [[turn("system", prompt.SYSTEM), turn("user", f"{request}\n\n{code}")]]


NUMBERED = Form(_numbered, 3000)
QUESTION = Form(_question, 1200)
