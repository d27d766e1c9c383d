"""Say what a function returns, reads, raises or takes, with the details."""

import ast
import re
from collections.abc import Callable

from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw, NoTask
from training.synth.projects import Project
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import defined_at, done, exactly, find_line, locate

MAX_ANSWER = 340
RETURNS = (
    "What (comes out of|is returned by|value comes from) {name}?",
    "(Explain|Describe) the (result|return value) of {name}.",
    "What does {name} (return|give back)?",
    "What do I get (when I call|from) {name}?",
    "Tell me what {name} (returns|produces), with the details.",
    "{name} evaluates to what, exactly?",
    "I need to know the output of {name}. Don't change anything.",
    "How does {name} (compute|work out|build) its result?",
    "If I call {name}, what is handed back?",
    "(return value of|result of) {name}?",
    "What does {name} do?",
    "(Walk me through|Summarise|Spell out) {name}.",
    "What('s| is) the (outcome|output|answer) of {name}?",
    "{name} (yields|produces|hands back) what?",
    "I don't understand {name}. What comes back from it?",
    "(Can|Could) you explain how {name} works?",
    "What can callers of {name} expect?",
    "Remind me what {name} (is for|computes|ends up with).",
    "Read {name} and (say|tell me) what it gives.",
    "Which values can {name} (return|come back with)?",
    "What happens when {name} (runs|is called)?",
)
READS = (
    "Which environment variables does {name} (read|use), and with what defaults?",
    "What does {name} (read|take from outside)?",
    "Where does {name} get its settings from?",
    "How is {name} configured, and what are the (defaults|fallbacks)?",
    "List the (env vars|inputs) that {name} (reads|looks at).",
    "What does {name} fall back on when nothing is set?",
    "Does {name} depend on the environment?",
    "Which (variables|settings|arguments) from outside (affect|feed) {name}?",
    "What must be set before calling {name}, and what if it isn't?",
    "How do I override what {name} uses?",
)
RAISES = (
    "What (exceptions|errors) (can|does) {name} raise?",
    "When {name} fails, what does it (raise|throw)?",
    "Which exception should I catch around {name}?",
    "(List|Name) the errors raised in {name}.",
    "Does {name} (raise|throw) anything?",
    "How does {name} signal a problem?",
    "Can {name} (blow up|fail|error out), and with what?",
    "Which exception types (come from|escape) {name}?",
    "What should my except clause for {name} name?",
    "What is thrown inside {name}?",
)
TAKES = (
    "What (parameters|arguments) does {name} take?",
    "What are the (arguments|parameters) of {name}, and their defaults?",
    "How do I call {name}?",
    "(Show|Give) me the signature of {name}.",
    "Which arguments of {name} are optional?",
    "What must I pass to {name}?",
    "What (inputs|args) does {name} (accept|expect|want)?",
    "List the parameters of {name}.",
    "What goes between the brackets when calling {name}?",
    "Which keyword arguments has {name} got?",
)
VALUE = (
    "What is (the value of |){name}?",
    "What is {name} (set to|at the moment)?",
    "Which value do we use for {name}?",
    "(Tell me|Check) the current {name}.",
    "current value of {name}?",
    "How is {name} set right now?",
    "Quote the figure assigned to {name}.",
    "{name} stands at what?",
    "(Look up|Read me) {name}'s value.",
    "What does {name} (equal|hold|default to)?",
)

# The words of an answer, with the nodes that hold its details.
Answer = tuple[str, list[ast.AST]]


def lesson(draw: Draw) -> Lesson:
    aspects: list[tuple[tuple[str, ...], Callable[[Project, ast.FunctionDef], Answer]]]
    aspects = [*[(RETURNS, _returns)] * 5, (READS, _reads), (RAISES, _raises), (TAKES, _takes)]
    wordings, tell = draw.form.choice(aspects)
    project = draw.far_down(draw.settings() if tell is _reads or draw.chance(0.15) else draw.project())
    if draw.chance(0.1):
        name, value = draw.one_of(targets.constants(project))
        wordings, (words, details) = VALUE, (project.quoted(value), list[ast.AST]([value]))
        line, link = value.lineno, " as"
    else:
        function = draw.one_of(targets.functions(project, 450))
        name, (words, details) = function.name, tell(project, function)
        line, link = function.lineno, ". It"
        if tell is _returns and draw.chance(0.3) and len(details) == 1:
            raise NoTask  # most real functions that fit have a single return, and those are soon learnt
    patterns = tuple(dict.fromkeys(pattern for node in details for pattern in _patterns(node)))
    if not patterns or len(words) > MAX_ANSWER or "\n" in words:
        raise NoTask
    last_line = project.text.split("\n")[max(getattr(node, "lineno", 1) for node in details) - 1]

    def script(shown: str) -> Steps:
        hit = yield from find_line(exactly(last_line), shown, locate(name))
        if hit.path != project.path:
            raise Stuck
        yield done(f"{defined_at(name, hit._replace(line=line))}{link} {words}.")

    request, elsewhere = draw.word(wordings, name=name), rf"is defined at (?!{re.escape(project.path)}:{line}\b)\S+:\d"
    case = Case(f"{name} {words}", "explain", request, project.files, answer=patterns, wrong=(elsewhere,))
    return Lesson(case, script, project.origin)


def _returns(project: Project, function: ast.FunctionDef) -> Answer:
    """The assignments, then each returned expression: a small model keeps track only by going down the lines."""
    values = [node.value for node in _in_order(function) if isinstance(node, ast.Return) and node.value]
    names = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    feeding = [node for node in _assignments(function) if ast.unparse(node.targets[0]) in names]
    inner = list(ast.walk(function))
    stores = [node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    # What a loop or a method does to a name after its assignment would be left out of the answer.
    effects = [node for node in inner if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete)]
    touched = {name for node in effects for name in re.findall(r"^(?:del )?(\w+)[.\[]", ast.unparse(node))} - {"self"}
    if sum(name in names for name in stores) != len(feeding) or touched & names:
        raise NoTask
    sets = " and ".join(project.quoted(node) for node in _assignments(function))
    conditions = {id(line): node.test for node in inner if isinstance(node, ast.If) for line in node.body}
    outcomes = [
        project.quoted(node.value) + (f" if {project.quoted(conditions[id(node)])}" if id(node) in conditions else "")
        for node in _in_order(function)
        if isinstance(node, ast.Return) and node.value
    ]
    words = f"{sets and f'sets {sets}, then '}returns {', or else '.join(outcomes)}"
    return words, [*values, *(node.value for node in feeding)]


def _reads(project: Project, function: ast.FunctionDef) -> Answer:
    reads = [node.value for node in _assignments(function) if re.search("environ|getenv|argv", ast.unparse(node))]
    return "reads " + " and ".join(project.quoted(node) for node in reads), [*reads]


def _raises(project: Project, function: ast.FunctionDef) -> Answer:
    raised = [getattr(node.exc, "func", node.exc) for node in _in_order(function) if isinstance(node, ast.Raise)]
    errors = [node for node in raised if node]
    return "raises " + " or ".join(dict.fromkeys(project.quoted(node) for node in errors)), [*errors]


def _takes(project: Project, function: ast.FunctionDef) -> Answer:
    parameters = [node for node in ast.walk(function.args) if isinstance(node, ast.arg) and node.arg != "self"]
    header = re.search(r"\((.*)\)", project.text.split("\n")[function.lineno - 1])
    return f"takes `{header[1] if header else ''}`", [*parameters, *function.args.defaults]


def _in_order(function: ast.FunctionDef) -> list[ast.stmt]:
    inner = sorted((node for node in ast.walk(function) if isinstance(node, ast.stmt)), key=lambda node: node.lineno)
    if any(isinstance(node, targets.Definition) for node in inner[1:]):
        raise NoTask
    return inner


def _assignments(function: ast.FunctionDef) -> list[ast.Assign]:
    return [node for node in _in_order(function) if isinstance(node, ast.Assign)]


def _patterns(node: ast.AST) -> list[str]:
    """What any right answer mentions: the literals if there are some, or else the names. Not as part of `a.py:1`."""
    parts = list(ast.walk(node))
    literals = [str(part.value) for part in parts if isinstance(part, ast.Constant)]
    names = [getattr(part, "id", "") or getattr(part, "attr", "") or getattr(part, "arg", "") for part in parts]
    wanted = [text for text in literals if re.fullmatch(r"[\w./%-]+", text)] or names
    return [rf"(?<!\w)(?<!\.py:){re.escape(text)}(?!\w|[\w/]*\.py:\d)" for text in wanted if text and text != "self"]
