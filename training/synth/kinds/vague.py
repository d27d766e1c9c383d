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
    "Can you (help|have a go|take care of it)?",
    "Make it (work|right|production-ready|more professional).",
    "(Apply|Make) the (change|changes) from (yesterday|the meeting|my email).",
    "Surprise me with an upgrade.",
    "The (output|result|page) looks (odd|funny|bad).",
    "(Speed|Smarten|Spruce) (it|things) up.",
    "(Remove|Delete|Get rid of) (the old stuff|that part|what we don't need).",
    "There's a (problem|bug|glitch) somewhere.",
    "Add (some|more) (options|things|functionality).",
    "(Continue|Carry on|Go ahead)(| with the rest).",
    "My boss wants (improvements|it different|more).",
    "Use (the other approach|a better way|best practices).",
    "(Simplify|Rewrite|Redo) (it|the messy bit).",
    "Put (the number|that value|it) (up|down|back).",
)
FUNCTION = (
    "(Improve|Rework|Tweak) {name}.",
    "Make {name} (better|nicer|more robust).",
    "{name} could use some love.",
    "(Change|Update) {name}(| a bit| somehow).",
    "I don't like {name}.",
    "Do something about {name}.",
    "{name} should (behave|work) differently.",
    "{name} (isn't great|bothers me|feels clumsy).",
    "(Polish|Enhance|Upgrade|Revisit) {name}.",
    "Can {name} be (smarter|more flexible|done another way)?",
    "Have {name} handle (the new case|that other thing).",
    "Adapt {name} (as discussed|to the new requirements).",
    "(Extend|Adjust) {name} the way I told you.",
    "{name} needs (work|attention|some changes).",
)
VALUE = (
    "(Change|Update|Adjust) {name}.",
    "Set {name} to (something sensible|the new value|a better value).",
    "{name} needs another value.",
    "{name} is (wrong|outdated).",
    "(Increase|Tune|Bump) {name}.",
    "Use what ops suggested for {name}.",
    "Make {name} (bigger|smaller|more reasonable).",
    "{name} (seems|feels|is) too (high|low|strict).",
    "Pick (a different|the right|the agreed) {name}.",
    "(Raise|Lower|Reduce) {name}(| a little| a lot).",
    "Put the (production|usual|recommended) value in {name}.",
    "{name} should match the (ticket|spec|other server).",
    "We can't keep {name} as it is.",
    "Switch {name} to what the customer asked for.",
)
NAME = (
    "Rename {name}.",
    "Give {name} a (better|clearer) name.",
    "{name} is badly named.",
    "Change the name of {name}.",
    "Rename {name} to something else.",
    "Let's call {name} differently.",
    "The name {name} is (confusing|misleading|too short).",
    "(Find|Pick|Choose) another name for {name}.",
    "{name} should be called something (clearer|more descriptive).",
    "Rename {name} (as we agreed|to follow the convention).",
    "I never liked the name {name}.",
    "{name} needs renaming.",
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
