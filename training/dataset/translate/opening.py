"""A task's first message, as the runner would write it from what the log shows."""

import re
from collections.abc import Iterator

from python_vibe.agent import mentions
from python_vibe.formats import prompt, results
from python_vibe.project.attach import PIECE, fitting
from python_vibe.project.rules import is_python
from training.dataset.exchanges import Call
from training.dataset.translate import outputs
from training.dataset.translate.known_lines import Stretch
from training.dataset.translate.scene import Step

MAX_PIECES = 4
# Of the request and the answer before this one, at about four to a token.
_EARLIER_CHARACTERS = 1400
_REPORTS, _REPORT_CHARACTERS = 3, 2700
# Benchmarks wrap a task in instructions on how to use their own tools.
_WRAPPED = re.compile(
    r"<(pr_description|issue_description|issue)>\s*(?:Consider the following PR description:)?(.+?)</\1>", re.DOTALL
)
_TEMPLATES = (
    re.compile(r"\APlease solve this issue: (.+?)\n+You can execute bash commands", re.DOTALL),
    re.compile(r"\AWe're currently solving the following issue.*?\nISSUE:\n(.+?)\n+INSTRUCTIONS:", re.DOTALL),
)
_FETCHES = re.compile(r"\bgh (?:issue view|pr view|run view|api)\b")
_FETCHING_TOOL = re.compile(r"\A(?:Agent|Task(?:Output)?)\Z|(?i:fetch|issue_?read)")
_ONLY_STATUS = re.compile(r"\AAsync agent launched|mergeState|mergedAt|statusCheck|\b(?:SUCCESS|MERGED|MERGEABLE)\b")
_SHORTEST_REPORT = 300
_HEADER = re.compile(r".*:(\d+)-\d+(?: of \d+)?")


def report_in(call: Call) -> str:
    """What a call that has no action brought in from outside, such as an issue, a page or a subagent's findings."""
    fetches = _FETCHES.search(str(call.arguments.get("command", ""))) or _FETCHING_TOOL.search(call.name)
    if call.failed or not fetches:
        return ""
    text = outputs.of_command(outputs.plain(call.result, failed=False)).text
    if not text or len(text) < _SHORTEST_REPORT or _ONLY_STATUS.search(text[:_SHORTEST_REPORT]):
        return ""
    return outputs.with_gaps(text).replace("\\n", "\n").strip()


def own_words(request: str) -> str:
    """The request without a benchmark's instructions."""
    if request.startswith("<") and (wrapped := _WRAPPED.search(request)):
        request = wrapped[2]
    elif found := next(filter(None, (template.match(request) for template in _TEMPLATES)), None):
        request = found[1]
    return request.replace("\r\n", "\n").strip()


def first_message(
    request: str, reports: list[str], earlier: tuple[str, str] | None, steps: list[Step], *, question: bool
) -> str:
    """The request with the latest reports pasted in, the exchange before it, and the code that the request names."""
    pasted = reports[-_REPORTS:]
    parts = [prompt.opening(request, question=question)]
    parts += [_shortened(report, _REPORT_CHARACTERS // len(pasted)) for report in pasted]
    if earlier:
        answered = _shortened(earlier[1], _EARLIER_CHARACTERS * 3 // 4)
        asked = _shortened(earlier[0], _EARLIER_CHARACTERS - len(answered))
        parts.append(f"Earlier in this chat:\nuser: {asked}" + f"\nassistant: {answered}" * bool(answered))
    return "\n\n".join([*parts, *list(dict.fromkeys(_named_code(request, steps)))[:MAX_PIECES]])


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[...]\n{text[-most // 2 :]}"


def _named_code(request: str, steps: list[Step]) -> Iterator[str]:
    """Named definitions, and the start of a named file, from the reads before the task's first change to it."""
    shown: dict[str, list[Stretch]] = {}
    changed: set[str] = set()
    for step in steps:
        changed.update(step.changes)
        if step.action.name == "read" and (path := step.action.fields["Path"]) not in changed:
            header, *lines = step.result.split("\n")
            if span := _HEADER.fullmatch(header):
                shown.setdefault(path, []).append(Stretch(int(span[1]), lines))
    if not shown:
        return
    request = mentions.searched(request)
    names = [name.text.rpartition(".")[2] for name in mentions.names(request) if name.evidence in ("code", "cue")][:12]
    defines = re.compile(rf"\s*(?:(?:async )?def|class) (?:{'|'.join(map(re.escape, names)) or '(?!)'})\b")
    with_definition = set()
    for path, stretches in shown.items():
        for first, lines in stretches if is_python(path) else ():
            for at in (at for at, line in enumerate(lines) if defines.match(line)):
                if piece := _definition(path, first + at, lines[at:]):
                    with_definition.add(path)
                    yield piece
    for path, _ in mentions.places(request, list(shown)):
        if path not in with_definition and (start := next((lines for first, lines in shown[path] if first == 1), None)):
            yield results.excerpt(path, 1, fitting(start, PIECE))


def _definition(path: str, first: int, lines: list[str]) -> str:
    """The definition that starts these lines, if they reach its end."""
    margin = len(lines[0]) - len(lines[0].lstrip())
    outside = (at for at, line in enumerate(lines) if at and line[: margin + 1].strip(" \t)"))
    if (end := next(outside, None)) is None:
        return ""
    whole = "\n".join(lines[:end]).rstrip().split("\n")
    part = fitting(whole, PIECE)
    more = f"\n{results.continues(first + len(whole) - 1)}" * (len(part) < len(whole))
    return results.excerpt(path, first, part) + more
