"""Ask, when a request lacks what it would take to do it."""

from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw
from training.synth.script import Lesson, Steps
from training.synth.steps import ask

ANYTHING = (
    "Make (it|this|the code|things) (better|nicer|faster|cleaner).",
    "(Fix|Change|Update|Finish) (it|this|that).",
    "Improve the project.",
    "(Clean|Tidy) (up|things up)(| a bit).",
    "Do (the thing|what) we (discussed|talked about).",
    "Something feels off, can you sort it out?",
    "Add (the|that) (feature|new thing|missing bit).",
    "It (doesn't work|is broken|acts weird).",
    "You know what needs doing.",
    "(Refactor|Optimise|Modernise|Polish) (stuff|everything|the app).",
    "Users are (complaining|unhappy), deal with it.",
    "Handle the (edge cases|other case).",
)
FUNCTION = (
    "(Improve|Rework|Tweak) {name}.",
    "Make {name} (better|nicer|more robust).",
    "{name} could use some love.",
    "(Change|Update) {name}(| a bit| somehow).",
    "I don't like {name}.",
    "Do something about {name}.",
    "{name} should (behave|work) differently.",
)
VALUE = (
    "(Change|Update|Adjust) {name}.",
    "Set {name} to (something sensible|the new value|a better value).",
    "{name} needs another value.",
    "{name} is (wrong|outdated).",
    "(Increase|Tune|Bump) {name}.",
    "Use what ops suggested for {name}.",
)
NAME = (
    "Rename {name}.",
    "Give {name} a (better|clearer) name.",
    "{name} is badly named.",
    "Change the name of {name}.",
    "Rename {name} to something else.",
    "Let's call {name} differently.",
)
QUESTIONS = {
    ANYTHING: "What exactly should change, and where?",
    FUNCTION: "What should {name} do differently?",
    VALUE: "What value should {name} have?",
    NAME: "What should the new name of {name} be?",
}


def lesson(draw: Draw) -> Lesson:
    wordings = draw.form.choice([ANYTHING, ANYTHING, *QUESTIONS])
    project = draw.settings() if wordings is VALUE else draw.project()
    if wordings is VALUE:
        name, _ = draw.one_of(targets.constants(project))
    else:
        name = draw.one_of(targets.functions(project, targets.SHORT // 2)).name

    def script(shown: str) -> Steps:
        yield ask(QUESTIONS[wordings].format(name=name))

    request = draw.word(wordings, name=name)
    return Lesson(Case(request, "vague", request, project.files, asks=True), script, project.origin)
