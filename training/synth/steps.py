"""Steps that several scripts take. Each one reads the runner's result, and is stuck if that is not what it needs."""

import re
from collections.abc import Callable, Generator, Iterator

from python_vibe.formats import results
from python_vibe.formats.protocol import Action
from python_vibe.formats.results import Hit
from training.synth.exercises.exercise import Exercise, module_text
from training.synth.script import Steps, Stuck, Wrong

RUN_TESTS = Action("run", {"Argv": "python -m pytest -q --tb=short"})


def code_lines(shown: str) -> Iterator[Hit]:
    """Read back the excerpts and search hits of `formats.results`."""
    path, number, last = "", 1, 0
    for line in shown.split("\n"):
        if number <= last:
            yield Hit(path, number, line)
            number += 1
        elif header := re.fullmatch(r"(\S+\.py):(\d+)-(\d+)(?: of \d+)?", line):
            path, number, last = header[1], int(header[2]), int(header[3])
        elif hit := re.fullmatch(r"(\S+\.py):(\d+): (.*)", line):
            yield Hit(hit[1], int(hit[2]), hit[3])


def seen(pattern: str, shown: str) -> Hit | None:
    return next((hit for hit in code_lines(shown) if re.search(pattern, hit.text)), None)


def flagged(shown: str) -> Hit | None:
    """The first line that the runner says uses an undefined name."""
    return next(code_lines(shown.partition("\nUndefined: ")[2]), None)


def find_line(pattern: str, shown: str, *searches: Action) -> Generator[Action, str, Hit]:
    """The first line of code that matches, trying each search until it is in view."""
    for search in searches:
        if seen(pattern, shown):
            break
        shown = yield search
    if hit := seen(pattern, shown):
        return hit
    raise Stuck


def definition(name: str) -> str:
    return rf"(?m)^\s*(?:async def|def|class) {name}\b"


def exactly(line: str) -> str:
    return rf"^\s*{re.escape(line.strip())}$"


def locate(name: str) -> Action:
    return Action("locate", {"Name": name})


def grep(query: str) -> Action:
    return Action("grep", {"Query": query})


def patch(path: str, find: str, replace: str) -> Action:
    return Action("patch", {"Path": path, "Find": find, "Replace": replace})


def done(summary: str) -> Action:
    return Action("done", {"Summary": summary})


def defined_at(name: str, hit: Hit) -> str:
    """Every answer about a name opens so. A question that is taken for a deeper one then still gets its answer."""
    return f"{name} is defined at {hit.path}:{hit.line}"


def ask(question: str) -> Action:
    return Action("ask", {"Summary": question})


def write(action: Action) -> Generator[Action, str, str]:
    result = yield action
    if not result.startswith(results.written(action.fields["Path"])):
        raise Stuck
    return result


def run_tests(*, passing: bool) -> Generator[Action, str, str]:
    result = yield RUN_TESTS
    if not result.startswith(results.exited(0 if passing else 1, "")):
        raise Stuck
    return result


def append(path: str, text: str) -> Action:
    return Action("patch", {"Path": path, "Append": text.rstrip("\n")})


def edit(path: str, text: str) -> Action:
    return Action("edit", {"Path": path, "Content": text.rstrip("\n")})


def wrong(action: Action) -> Wrong:
    return Wrong(action.name, action.fields)


def add_import(path: str, line: str, shown: str) -> Steps:
    """The import that the runner has just suggested."""
    if f"`{line}`" not in shown:
        raise Stuck
    yield from write(append(path, line))


def write_code(put: Callable[[str], Action], exercise: Exercise, *, forgets_import: bool) -> Steps:
    """An import that is forgotten at first is added once the runner has named it."""
    if forgets_import and len(exercise.imports) == 1:
        action = put(exercise.code)
        yield from add_import(action.fields["Path"], *exercise.imports, (yield from write(wrong(action))))
    else:
        yield from write(put(module_text([exercise])))
