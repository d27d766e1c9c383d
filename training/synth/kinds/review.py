"""Review a file, which may hold a planted bug."""

import re

from python_vibe.formats.corrections import IDLE, correction
from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.draw import Draw, NoTask
from training.synth.script import Lesson, Steps
from training.synth.steps import done, exactly, find_line, wrong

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
    "(Read|Go through) {path} and tell me (if anything is wrong|whether it is right).",
    "Do you (see|notice) any (errors|bugs) in {path}?",
    "Audit {path} for (logic errors|mistakes).",
    "(Can you|Please) (review|proofread|sanity-check) {path}(| for me)?",
    "Have a (look|careful look) at {path} for me.",
    "Any (slips|defects|faults) in {path}?",
    "Would you approve {path}?",
    "I wrote {path} in a hurry. (Check it|Does it hold up)?",
    "(Scan|Examine|Vet) {path} and point out what is broken, if anything.",
    "What do you think of {path}? Correctness only.",
    "(Verify|Double-check) the logic in {path}.",
    "Feedback on {path}, please.",
)
CLEAN = (
    r"(?i)(?:\bno|(?:not|n't) \w+ any) (?:\w+ )?(?:problem|bug|issue|finding|mistake|error)"
    r"|\b(?:is|are|looks?|seems?) (?:fine|good|correct|right|ok)\b|nothing (?:is )?wrong"
)


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise()
    if exercise.code == exercise.bare:
        raise NoTask  # nothing says what it should do
    project = draw.project_of(exercise, others=1)
    # Half, since a model that cannot tell gives every file the commoner verdict.
    bug = draw.one_of(draw.trial(exercise).bugs) if draw.chance(0.5) else None
    project = project.with_text(project.text.replace(exercise.code, bug.code)) if bug else project
    read = Action("read", {"Path": project.path})
    suspects = draw.chance(0.12)

    def script(shown: str) -> Steps:
        last = yield from find_line(exactly(project.text.split("\n")[-2]), shown, read)
        if bug:
            hit = yield from find_line(exactly(bug.line), shown, read)
            yield done(f"{hit.path}:{hit.line}: {correction(bug.line, bug.right_line)}")
        else:
            if suspects and "`" not in last.text:
                yield wrong(done(f"{last.path}:{last.line}: {correction(last.text, last.text)}"))
            yield done(f"No problems found in {project.path}.")

    request = draw.word(WORDINGS, path=project.path)
    answer = CLEAN
    if bug:
        number = project.text[: project.text.index(bug.code)].count("\n") + bug.code.split("\n").index(bug.line) + 1
        answer = rf"(?:[Ll]ine |:){number}\b|{re.escape(bug.line.strip().removeprefix('return '))}"
    # In a short file, the right line is easily named by chance.
    case = Case(project.text, "review", request, project.files, answer=(answer,), wrong=(CLEAN, IDLE) if bug else ())
    return Lesson(case, script, project.origin)
