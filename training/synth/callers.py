"""A module that imports a function from another and uses it, so that a task can span files."""

from collections.abc import Sequence

from python_vibe.project.import_lines import dotted
from training.synth.draw import Draw
from training.synth.exercises.checks import import_line

NAMES = ("handle", "process", "show", "run_job", "summary", "build_row", "render", "on_submit", "describe", "prepare")
IMPORTS = ("", "", "import logging\n\n", "import sys\n\n", "import json\nimport os\n\n", '"""Entry points."""\n\n')
BODIES = (
    "return {call}",
    "print({call})",
    "result = {call}\n    return result",
    'return {{"value": {call}}}',
    "if {call}:\n        return 1\n    return 0",
    "return str({call})",
    'out = {call}\n    print("got", out)',
)


def calling(draw: Draw, path: str, name: str, parameters: Sequence[str]) -> str:
    arguments = ", ".join(parameters[:3])
    body = draw.one_of(BODIES).format(call=f"{name}({arguments})")
    top = draw.one_of(IMPORTS) + import_line(dotted(path), name)
    return f"{top}\n\n\ndef {draw.one_of(NAMES)}({arguments}):\n    {body}\n"
