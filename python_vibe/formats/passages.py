"""Finding, in order, all that a reply's text asks for: our actions, tool calls, edits in other forms, and bare code."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from python_vibe.formats import edits, protocol
from python_vibe.formats.calls import NO_COUNTERPART, call_actions, kind_of
from python_vibe.formats.edits import Edit, NoTranslation
from python_vibe.formats.protocol import ACTIONS, FENCE, Action, ProtocolError

MAX_PASSAGES = 100
_CALL_MARK = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|(?=<function=)")
_XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*)", re.DOTALL)
_CALL_END = re.compile(r"\s*+(?:</tool_call>)?")
_FILE_NAME = re.compile(r"[\s#*`]{0,9}(?:(?:File|Path)\W{1,4})?([\w./\\-]{0,300}\w\.[A-Za-z]\w{0,9})[\s*`:]{0,9}")
# The model goes on as if it had been answered.
_IMAGINED = re.compile(r"\W{0,4}(?:Result|Observation)\W{0,3}:|<tool_response>|Wrote \S+$|Exit \d+$")
_USE_PATCH = 'Send "Action: patch" with Path, Find and Replace'


class Code(NamedTuple):
    """A fenced block that is part of no action. `path` is a file named just above it."""

    path: str
    text: str


# An error stands for a passage that cannot be read, and is the last step.
Step = Action | Edit | Code | ProtocolError


class Passage(NamedTuple):
    steps: list[Step]
    # Its first line, and the line after its last.
    start: int
    end: int


def passages(lines: list[str], *, with_edits: bool = True) -> Iterator[Passage]:
    """Without `with_edits`, a diff or a block of code is only prose."""
    at = count = 0
    path, write = "", None
    # Inside a fence that is around an action, a call or an edit.
    wrapped = False
    while at < len(lines) and not (count and _IMAGINED.match(lines[at])):
        try:
            if FENCE.match(lines[at]) and (wrapped or _wraps(lines, at)):
                at, wrapped = at + 1, not wrapped
                continue
            found = _action(lines, at, write) or _calls(lines, at) or (with_edits and _edits(lines, at, path))
            if found and count == MAX_PASSAGES:
                raise ProtocolError(f"Only {MAX_PASSAGES} actions of a reply are read. Send the rest again")
        except ProtocolError as error:
            yield Passage([error], at, len(lines))
            return
        if not found:
            if named := _FILE_NAME.fullmatch(lines[at]):
                path = named[1]
            at += 1
            continue
        yield found
        at, count, last = found.end, count + 1, found.steps[-1]
        path = last.fields.get("Path", path) if isinstance(last, Action) else getattr(last, "path", "") or path
        write = last if isinstance(last, Action) and last.name in ("patch", "edit") else None


def call_steps(name: str, arguments: Any) -> list[Step]:
    """A tool call's steps. Its arguments may still be JSON text."""
    try:
        if isinstance(arguments, str):
            arguments = json.loads(arguments or "{}", strict=False)
        return [*call_actions(name, arguments)]
    except NoTranslation as reason:
        raise _untranslated(f"The call of {name[:40]!r}", reason) from None
    except (ValueError, RecursionError):
        raise ProtocolError(f"The arguments of {name[:40]!r} are not valid JSON. Send the call again") from None


def _untranslated(what: str, reason: NoTranslation) -> ProtocolError:
    advice = {
        NO_COUNTERPART: f'Start with "Action: " and one of: {", ".join(ACTIONS)}',
        edits.DELETES: 'Use "Action: run" with rm or mv',
    }
    usage = f'Start with "Action: ", then give the fields:\n{protocol.usage()}'
    return ProtocolError(f"{what} cannot be used: {reason}. {advice.get(str(reason), usage)}")


def _action(lines: list[str], at: int, write: Action | None) -> Passage | None:
    """One of our actions, or more fields for the `write` before it, such as a second Find and Replace."""
    if protocol.names_unknown_action(lines[at]):
        raise protocol.no_action([lines[at]])
    if not protocol.starts_action(lines[at]):
        more = protocol.continued(lines, at, write) if write else None
        return Passage([more[0]], at, more[1]) if more else None
    try:
        action, end = protocol.action_at(lines, at)
    except protocol.Incomplete as error:
        if with_heading := _under_heading(lines, error):
            return with_heading._replace(start=at)
        raise
    return Passage([action], at, end)


def _under_heading(lines: list[str], heading: protocol.Incomplete) -> Passage | None:
    """A change in another form, or an unlabelled block, below `Action: patch` or `Action: edit` and a path."""
    path = heading.fields.get("Path", "")
    below = next((index for index in range(heading.end, len(lines)) if lines[index].strip()), None)
    if heading.name not in ("patch", "edit") or heading.fields.keys() - {"Path"} or below is None:
        return None
    wrapped = bool(FENCE.match(lines[below])) and _wraps(lines, below)
    if not (found := _edits(lines, below + wrapped, path)):
        return None
    if isinstance(code := found.steps[0], Code):
        return found._replace(steps=[edits.Write(path, code.text)]) if path and heading.name == "edit" else None
    return found._replace(end=found.end + (wrapped and bool(FENCE.match("".join(lines[found.end : found.end + 1])))))


def _calls(lines: list[str], at: int) -> Passage | None:
    """Calls in a model's own tags, or bare JSON that names a known tool."""
    line = lines[at]
    mark = _CALL_MARK.search(line)
    if mark and line[: mark.start()].endswith(("`", '"', "'")):
        return None
    opens_json = re.match(r"\[?\s*(?:\{|$)", line) and re.search(r'"(?:name|tool)"\s*:', "".join(lines[at : at + 4]))
    if not mark and not (line and opens_json):
        return None
    text, used = "\n".join(lines[at:]), 0
    calls: list[tuple[Any, Any]] = []
    try:
        while not calls or (mark := _CALL_MARK.match(text, used + (text[used : used + 1] == " "))):
            more, used = _decoded_calls(text, mark.end() if mark else 0)
            calls += more
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        if mark:
            raise ProtocolError('That tool call is not whole. Send {"name": ..., "arguments": {...}}') from None
        return None
    if opens_json and not all(kind_of(name) or name in ACTIONS for name, _ in calls):
        return None
    return Passage([step for call in calls for step in call_steps(*call)], at, at + text.count("\n", 0, used) + 1)


def _decoded_calls(text: str, at: int) -> tuple[list[tuple[Any, Any]], int]:
    at = len(text) - len(text[at:].lstrip())
    if xml := _XML_CALL.match(text, at):
        parts = filter(None, map(_XML_ARGUMENT.search, xml[2].split("</parameter>")[:-1]))
        calls, at = [(xml[1], {part[1]: part[2].removesuffix("\n") for part in parts})], xml.end()
    else:
        value, at = json.JSONDecoder(strict=False).raw_decode(text, at)
        given = [call.get("function", call) for call in (value if isinstance(value, list) else [value])]
        calls = [(call.get("name") or call["tool"], _arguments(call)) for call in given]
    if not calls or not all(isinstance(name, str) for name, _ in calls):
        raise ValueError
    closing = _CALL_END.match(text, at)
    return calls, closing.end() if closing and closing[0].strip() else at


def _arguments(call: dict[str, Any]) -> Any:
    return next((call[key] for key in ("arguments", "parameters", "args", "input") if key in call), {})


def _edits(lines: list[str], at: int, path: str) -> Passage | None:
    """An edit in another form, or a block of code."""
    line = lines[at]
    if edits.SEARCH.match(line):
        end = _closing(lines, at, edits.REPLACE, ">>>>>>> REPLACE") + 1
    elif line.strip() == edits.PATCH_START:
        end = _closing(lines, at, re.compile(re.escape(edits.PATCH_END)), edits.PATCH_END) + 1
    elif _starts_diff(lines, at):
        end = _diff_end(lines, at)
    elif FENCE.match(line) and any(map(str.strip, lines[at + 1 :])):
        return _fenced(lines, at, path)
    else:
        return None
    return _read(lines[at:end], path, at, end)


def _fenced(lines: list[str], at: int, path: str) -> Passage:
    above = next((line for line in reversed(lines[max(0, at - 2) : at]) if line.strip()), "")
    named = _FILE_NAME.fullmatch(above)
    text, end = protocol.block_at(lines, at, named[1] if named else "")
    inside = text.split("\n")
    if "diff" in lines[at] or "patch" in lines[at] or _starts_diff(inside, 0) or inside[0].startswith("diff --git"):
        return _read(inside, path, at, end)
    return Passage([Code(named[1] if named else "", text)], at, end)


def _read(lines: list[str], path: str, start: int, end: int) -> Passage:
    try:
        found = edits.read_edits("\n".join(lines) + "\n", path)
    except NoTranslation as reason:
        if str(reason) == edits.DELETES:
            raise _untranslated("That change", reason) from None
        raise ProtocolError(f"That change cannot be read. {_USE_PATCH}") from None
    return Passage([*found], start, end)


def _diff_end(lines: list[str], at: int) -> int:
    """Where a diff with no fence of its own stops: at a blank line before prose or a list, or at an action."""
    end = next((index for index in range(at, len(lines)) if not edits.is_diff_line(lines[index])), len(lines))
    after = lines[end] if end < len(lines) else ""
    if after and (after.endswith(protocol.CUT) or lines[end - 1]) and not protocol.starts_action(after):
        if FENCE.match(after):
            return end
        raise ProtocolError(f"A line of the diff starts with none of space, + and -. {_USE_PATCH}")
    return next((i for i in range(at, end - 1) if not lines[i] and re.match(r"- \w", lines[i + 1])), end)


def _starts_diff(lines: list[str], at: int) -> bool:
    header = lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")
    return header or bool(re.match(r"@@ .*@@", lines[at]))


def _wraps(lines: list[str], at: int) -> bool:
    """Whether the fence at a line is around an action, a call or an edit that has marks of its own."""
    first = lines[at + 1 : at + 3]
    marked = any(
        protocol.starts_action(line) or edits.SEARCH.match(line) or line == edits.PATCH_START for line in first
    )
    return marked or bool(first and _calls(lines, at + 1))


def _closing(lines: list[str], at: int, pattern: re.Pattern[str], mark: str) -> int:
    end = next((index for index in range(at, len(lines)) if pattern.match(lines[index])), None)
    if end is None:
        raise ProtocolError(f"That change is not closed. End it with a line of {mark}")
    return end
