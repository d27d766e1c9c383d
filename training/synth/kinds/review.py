"""Review a file, which may hold a planted bug."""

import re

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.draw import Draw, NoTask
from training.synth.script import Lesson, Steps
from training.synth.steps import done, exactly, find_line

WORDINGS = (
    "Review [{path}] for bugs.",
    "(Review|Check|Inspect) {path}.",
    "Is there a bug in {path}?",
    "Look over {path} and (report|list) any (problems|mistakes|bugs). Don't edit.",
    "Does the code in {path} do what its docstrings say?",
    "Give {path} a second pair of eyes.",
    "Review [{path}] for bugs.",
    "(Anything|See anything) wrong (in|with) {path}?",
    "I'm about to ship {path}. Is it correct?",
    "code review: {path}",
    "(Find|Spot) the bugs in {path}, if there are any.",
)
CLEAN = r"(?i)\bno (?:\w+ )?(?:problem|bug|issue|finding|mistake|error)|looks (?:fine|good|correct|right)"


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise()
    if exercise.code == exercise.bare:
        raise NoTask  # nothing says what it should do
    project = draw.project_of(exercise, others=1)
    bug = draw.one_of(draw.trial(exercise).bugs) if draw.chance(0.55) else None
    project = project.with_text(project.text.replace(exercise.code, bug.code)) if bug else project
    read = Action("read", {"Path": project.path})

    def script(shown: str) -> Steps:
        yield from find_line(exactly(project.text.split("\n")[-2]), shown, read)
        if bug:
            hit = yield from find_line(exactly(bug.line), shown, read)
            yield done(f"{hit.path}:{hit.line}: `{bug.line.strip()}` should be `{bug.right_line.strip()}`")
        else:
            yield done(f"No problems found in {project.path}.")

    request = draw.word(WORDINGS, path=project.path)
    answer = rf"\b{exercise.name}\b|{re.escape(bug.line.strip())}" if bug else CLEAN
    case = Case(project.text, "review", request, project.files, answer=(answer,), wrong=(CLEAN,) if bug else ())
    return Lesson(case, script, project.origin)
