"""read: a file, or some of its lines."""

import re

from python_vibe.actions.base import Fields, Tools
from python_vibe.formats import results
from python_vibe.project.attach import show

# How far to read around a single line number.
AROUND = 10
_SUFFIX = re.compile(r":(\d+(?:-\d+)?)$")


def perform(tools: Tools, fields: Fields) -> str:
    path, lines = fields["Path"], fields.get("Lines", "").strip()
    if suffix := _SUFFIX.search(path[-20:]):
        path, lines = path.removesuffix(suffix[0]), lines or suffix[1]
    numbers = [int(number) for number in re.findall(r"\d{1,9}", lines[:100])]
    if lines.isdecimal():
        numbers = [numbers[0] - AROUND, numbers[0] + AROUND]
    first, last = (min(numbers), max(numbers)) if len(numbers) > 1 else ([*numbers, 1][0], None)
    return show(tools.workspace, path, first, last, results.MAX_EXCERPT)
