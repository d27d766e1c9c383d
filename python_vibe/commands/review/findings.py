"""Reviewing one file. It is clean only if the model said so, in so many words, of every part."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from python_vibe.commands.review.prompts import NUMBERED, QUESTION, Form
from python_vibe.engines.base import Engine, Reply
from python_vibe.formats.context import ContextError, prompt_budget, size
from python_vibe.formats.corrections import corrects_nothing
from python_vibe.formats.prompt import Turn
from python_vibe.project import symbols
from python_vibe.project.rules import is_python, syntax_error
from python_vibe.project.text import lines_of
from python_vibe.secrets import find_secrets

OVERLAP_LINES = 10
UNSURE = "the model is not sure"
_FINDING = re.compile(
    r"[\s>*_`-]{0,9}(?:\d{1,3}[.)] [*_`]{0,3})?"
    r"(?:(?:lines? ?|L|[\w./-]{1,200}\.\w{1,9}:)(\d{1,9})|(\d{1,9})(?=(?:-\d{1,9})?:))"
    r"(?: ?[-\u2013] ?\d{1,9})?[*_`]{0,3} ?[:\u2013\u2014-][*_]{0,3}\s*(\S.*)",
    re.IGNORECASE,
)
_CLEAN = re.compile(r"\W*(?:no (?:findings|bugs|issues|problems)(?: (?:were )?found)?|none)\W*", re.IGNORECASE)
_QUOTE = re.compile(r"`([^`]+)`")

Ask = Callable[[list[Turn]], Reply]


class Finding(msgspec.Struct, frozen=True, order=True):
    line: int
    message: str


class Review(msgspec.Struct):
    path: str
    status: Literal["clean", "findings", "empty", "not reviewed"]
    findings: list[Finding] = []
    # Why it was not reviewed, or not all of it.
    reason: str = ""

    @property
    def unsure(self) -> bool:
        return self.reason.endswith(UNSURE)


def review_text(path: str, text: str, engine: Engine, ask: Ask) -> Review:
    if not text.strip():
        return Review(path, "empty")
    lines = lines_of(text)
    found = set(_certain(path, text, len(lines)))
    reason = ""
    try:
        form = QUESTION if engine.tuned else NUMBERED
        for part in _parts(path, lines, engine, form):
            findings, trouble = _review_part(path, lines, part, form, ask)
            found.update(findings)
            reason = reason or (trouble and f"lines {part[0]}-{part[-1]}: {trouble}")
    except ContextError:
        reason = "a line is too long for the model's context"
    return Review(path, "not reviewed" if reason else "findings" if found else "clean", sorted(found), reason)


def _certain(path: str, text: str, length: int) -> Iterator[Finding]:
    """What needs no model."""
    if not is_python(path, text):
        return
    if error := syntax_error(path, text):
        message, _, line = error.partition(" at line ")
        yield Finding(max(1, min(int(line), length)) if line.isdecimal() else 1, f"Does not parse: {message}")
    else:
        yield from (Finding(line, f"Undefined name {name}") for name, line in symbols.undefined(text).items())


def _parts(path: str, lines: list[str], engine: Engine, form: Form) -> Iterator[range]:
    """Overlapping runs of line numbers, each short enough for one prompt."""
    fixed = size(form.prompts(path, lines, range(1, 2))[-1], engine.count_tokens)
    room = min(form.part_tokens, prompt_budget(engine.context_size) - fixed - 16)
    first, used = 1, 0
    costs = [0, *(engine.count_tokens(f"{number}| {line}\n") for number, line in enumerate(lines, 1))]
    for number in range(1, len(lines) + 1):
        if used + costs[number] > room and number > first:
            yield range(first, number)
            first = number - min(OVERLAP_LINES, (number - first) // 4)
            first = first if sum(costs[first : number + 1]) <= room else number
            used = sum(costs[first:number])
        used += costs[number]
    yield range(first, len(lines) + 1)


def _review_part(path: str, lines: list[str], part: range, form: Form, ask: Ask) -> tuple[list[Finding], str]:
    kept: list[Finding] = []
    for turns in form.prompts(path, lines, part):
        findings, trouble = _read_reply(ask(turns), path, lines, part)
        kept = findings or kept
        if not trouble:
            break
    return kept, trouble


def _read_reply(reply: Reply, path: str, lines: list[str], part: range) -> tuple[list[Finding], str]:
    """The findings that cite a line of this part, and what keeps the reply from counting as a review."""
    if _CLEAN.fullmatch(reply.text.replace(f" in {path}", "")) and not reply.cut_off:
        return [], UNSURE * reply.unsure
    matches = filter(None, (_FINDING.match(line.removeprefix(f"{path}:")) for line in reply.text.splitlines()))
    cited = [
        Finding(_quoted_line(int(match[1] or match[2]), match[3], lines, part), _masked(match[3].strip()))
        for match in matches
    ]
    findings = [finding for finding in cited if finding.line in part and _says_something(finding, lines)]
    if reply.cut_off:
        return findings, "the reply was cut off"
    if findings:
        return findings, UNSURE * reply.unsure
    invented = any(finding.line not in part for finding in cited)
    return [], "the model cited lines that it was not shown" if invented else "the reply was not a review"


def _quoted_line(cited: int, message: str, lines: list[str], part: range) -> int:
    """Models copy better than they count: the nearest line with the code that a finding opens by quoting."""
    if not (quote := _QUOTE.match(message)):
        return cited
    pattern = re.compile(rf"(?<!\w){re.escape(quote[1].strip())}(?!\w)")
    holding = [number for number in part if pattern.search(lines[number - 1])]
    return min(holding, key=lambda number: abs(number - cited), default=cited)


def _says_something(finding: Finding, lines: list[str]) -> bool:
    echoes = (lines[finding.line - 1].strip(), "what is wrong")
    message = finding.message
    return not (message.strip("`") in echoes or _CLEAN.fullmatch(message) or corrects_nothing(message))


def _masked(message: str) -> str:
    for secret in reversed(find_secrets(message)):
        message = f"{message[: secret.start]}[secret]{message[secret.end :]}"
    return message
