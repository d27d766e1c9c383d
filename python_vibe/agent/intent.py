"""What a request asks of the tests. A test's name counts in any language, and the rest only in English."""

import re
from collections.abc import Sequence

from python_vibe.agent.mentions import searched
from python_vibe.agent.test_runs import file_of, without_parameters

_REPAIR = re.compile(
    r"\b(?:fix|fail|failure|pass|bug|broke|wrong|repair|green|correct)(?:e?[sdn]|ing|gy)?\b|\btest_\w+\b(?!\.py)", re.I
)
_FAILING_TEST = re.compile(
    r"\b(?:add|write|create)\b.{0,30}?\b(?:(?:failing|red|regression) (?:\w+ )?tests?"
    r"|tests?\b.{0,60}?\b(?:fail|reproduc|expos|demonstrat|show))|\breproduce\b.*\btests?\b|\bTDD\b|\btests? first\b",
    re.I,
)
_TEST = r"(?:tests?\b|test_|assert|expect)"
_REMOVE = r"\b(?:remove|delete|drop|get rid of|retire|rip out)\b"
_TEST_CHANGE = re.compile(
    rf"(?:{_REMOVE}|\b(?:skip|xfail|disable|mark|update|adjust|adapt|rewrite|relax|loosen|change)\b)"
    rf"(?:(?! (?:so|until|to make) ).){{0,40}}?\b{_TEST}"
    rf"|\b{_TEST}\S* (?:itself )?(?:is|are|has) (?:an? |the )?(?:wrong|outdated|obsolete|stale|incorrect|typo)"
    rf"|\b(?:wrong|outdated|obsolete|stale|incorrect) {_TEST}",
    re.I,
)
_NEGATION = re.compile(r"(?:\b(?:not|never|without|no)\b|n['\u2019]t\b).*", re.I)


def may_be_repair(request: str) -> bool:
    return bool(_REPAIR.search(searched(request))) and not wants_failing_test(request)


def wants_failing_test(request: str) -> bool:
    return _says(_FAILING_TEST, request)


def wants_removal(request: str) -> bool:
    return _says(re.compile(_REMOVE, re.I), request)


def wants_tests_changed(request: str) -> bool:
    return _says(_TEST_CHANGE, request)


def to_repair(request: str, failing: Sequence[str]) -> tuple[list[str], bool]:
    """The failing tests that a request is about, and whether it gives their names.

    It may also name their file or their subject, or speak of "the tests".
    """
    if not may_be_repair(request):
        return [], False
    words = set(re.findall(r"\w+", (request := searched(request)).lower()))
    names = {test: re.split("::|/", without_parameters(test))[-1].lower().removesuffix(".py") for test in failing}
    if named := [test for test, name in names.items() if name in words]:
        return [test for test in named if without_parameters(test) in request] or named, True
    subjects = {word for word in words if len(word) > 2} - {"the", "and", "for", "fix"}
    about = [
        test
        for test, name in names.items()
        if file_of(test) in request or any(f"{name}_".startswith(f"test_{word}_") for word in subjects)
    ]
    return about or (list(failing) if words & {"test", "tests", "suite", "pytest", "ci"} else []), False


def _says(pattern: re.Pattern[str], request: str) -> bool:
    """Whether a clause matches before any negation: "do not skip the test" asks for no skip."""
    clauses = re.split(r"[.;,!?]\s|\n| but ", searched(request))
    return any(pattern.search(_NEGATION.sub("", clause)) for clause in clauses)
