"""Say so when the thing that a request names does not exist."""

from python_vibe.formats import results
from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw, NoTask
from training.synth.kinds import constant, explain, rename
from training.synth.kinds.locate import WORDINGS as WHERE
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import ask, done, grep, locate

ABSENT = (
    r"(?i)(?:not|n't|never) (?:\w+ )?(?:exist|defined|found|find|appear|in)\b|\bno (?:such|match|definition)|nowhere"
)


def lesson(draw: Draw) -> Lesson:
    """The requests are those of other kinds, so that only the search can tell."""
    project, elsewhere = draw.project(), draw.settings() if draw.chance(0.3) else draw.project()
    if elsewhere.origin:
        name = draw.one_of(targets.functions(elsewhere)).name
        wordings = draw.one_of([WHERE, WHERE, explain.RETURNS, rename.WORDINGS])
    else:
        name, _ = draw.one_of(targets.constants(elsewhere))
        wordings = draw.one_of([constant.WORDINGS, constant.WORDINGS, explain.VALUE])
    if name.lower() in project.everything.lower():
        raise NoTask
    searches = {rename.WORDINGS: [locate(name), grep(name)], constant.WORDINGS: [grep(name)]}

    def script(shown: str) -> Steps:
        for search in searches.get(wordings, [locate(name), grep(name)]):
            if (yield search) != results.listing([]):
                raise Stuck
        absent = f"{name} does not exist in this project."
        yield ask(f"{absent} Which name did you mean?") if wordings in searches else done(absent)

    facts = {
        "new": str(draw.rng.randint(2, 500)),
        "new_name": f"{draw.one_of(rename.VERBS)}_{draw.one_of(rename.NOUNS)}",
    }
    request = draw.word(wordings, name=name, what="function", **facts)
    answer = () if wordings in searches else (ABSENT,)
    case = Case(name, "missing", request, project.files, answer, asks=not answer, says=() if answer else (ABSENT,))
    return Lesson(case, script, project.origin)
