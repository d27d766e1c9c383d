"""The action protocol: one action a turn, as text. The writer is strict and the parser lenient."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from python_vibe.formats.reasoning import CLOSING, without_reasoning

# A tuned model works only with the prompt and the actions that it was trained on. A result may gain hints.
VERSION = 1


@dataclass(frozen=True)
class Signature:
    """An action's fields in the order written. One of the `required` sets must be given in full."""

    fields: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]
    # What follows the action's name in the system prompt.
    usage: str

    def is_met(self, fields: dict[str, str]) -> bool:
        return any(all(label in fields for label in needed) for needed in self.required)


def _takes(*required: str, optional: tuple[str, ...] = ()) -> Signature:
    return Signature(required + optional, (required,), " ".join([*required, *(f"[{label}]" for label in optional)]))


ACTIONS = {
    "map": replace(_takes(optional=("Path",)), usage=""),
    "glob": _takes("Pattern"),
    "grep": _takes("Query", optional=("Path",)),
    "locate": _takes("Name"),
    "read": _takes("Path", optional=("Lines",)),
    "patch": Signature(
        ("Path", "Find", "Replace", "Append"),
        (("Path", "Find", "Replace"), ("Path", "Append")),
        "Path Find Replace, or Path Append",
    ),
    "edit": replace(_takes("Path", "Content"), usage="Path Content (whole file)"),
    "run": _takes("Argv"),
    "skill": _takes("Name"),
    "plan": _takes("Summary"),
    "ask": _takes("Summary"),
    "done": _takes("Summary"),
}
# Always fenced, since their indentation matters.
CODE_FIELDS = frozenset({"Find", "Replace", "Append", "Content"})


@dataclass(frozen=True)
class Action:
    name: str
    fields: dict[str, str] = field(default_factory=dict)


class ProtocolError(ValueError):
    """A reply holds no usable action. The message is feedback for the model."""


class NoAction(ProtocolError):
    """A reply is only words."""


class Incomplete(ProtocolError):
    """An action lacks a field. `end` is the line after those that it has."""

    def __init__(self, name: str, fields: dict[str, str], end: int) -> None:
        super().__init__(f"{name} needs " + " or ".join(", ".join(needed) for needed in ACTIONS[name].required))
        self.name, self.fields, self.end = name, fields, end


def usage() -> str:
    """The system prompt's list of actions. Neighbours that take the same fields share a line."""
    groups = groupby(ACTIONS, key=lambda name: ACTIONS[name].usage)
    return "\n".join(f"{', '.join(names)} {fields}".rstrip() for fields, names in groups)


def render(action: Action) -> str:
    lines = [f"Action: {action.name}"]
    for label in ACTIONS[action.name].fields:
        if (value := action.fields.get(label)) is None:
            continue
        plain = value and "\n" not in value and value == _bare(label, value)
        if label in CODE_FIELDS or not plain or FENCE.match(value) or CLOSING.search(value):
            lines.append(f"{label}:\n{fenced(value)}")
        else:
            lines.append(f"{label}: {value}")
    return "\n".join(lines)


def fenced(text: str) -> str:
    """`text` in a fence longer than any run of backticks within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else f"{fence}\n{fence}"


# What untuned models write in place of our words.
_ACTION_ALIASES = {
    **dict.fromkeys(("write", "create"), "edit"),
    **dict.fromkeys(("finish", "answer"), "done"),
    **dict.fromkeys(("replace", "fix", "modify", "update"), "patch"),
    "search": "grep",
}
_LABEL_ALIASES = {
    **dict.fromkeys(("File", "Filename"), "Path"),
    **dict.fromkeys(("Command", "Args"), "Argv"),
    **dict.fromkeys(("Answer", "Question"), "Summary"),
    **dict.fromkeys(("Search", "Old"), "Find"),
    "New": "Replace",
    "Code": "Content",
    "Pattern": "Query",
    "Query": "Pattern",
    "Symbol": "Name",
    "Line": "Lines",
}
_LABEL = re.compile(r"(?:\d\d?\. )?([ >#*_`-]{0,8})([A-Za-z]{1,12})([*_`]{0,3}) ?:(.*)", re.DOTALL)
FENCE = re.compile(r"( {0,8})(`{3,}+) ?([\w+#.-]*+)\s*+$")
_NAME = re.compile(r"""[\s*_`"']*+([A-Za-z]++)[*`"'.:,]*+(.*)""", re.DOTALL)
# Put at the end of a reply that was cut off, so that a value which runs up to the cut shows it.
CUT = "\0cut"
CUT_OFF = "Your reply was too long and was cut off. Write less at a time"


def parse(reply: str, *, cut_off: bool = False) -> Action:
    """The first action in a reply. If the reply was `cut_off`, the action must end before the reply does."""
    lines = reply_lines(reply, cut_off=cut_off)
    start = next((index for index, line in enumerate(lines) if starts_action(line)), None)
    if start is None:
        raise no_action(lines)
    try:
        action = action_at(lines, start)[0]
    except ProtocolError as error:
        raise ProtocolError(CUT_OFF) if cut_off else error from None
    if cut_off and any(value.endswith(CUT) for value in action.fields.values()):
        raise ProtocolError(CUT_OFF)
    return action


def reply_lines(reply: str, *, cut_off: bool = False) -> list[str]:
    """A reply's lines, without its reasoning."""
    if reply.count("\r\n") == reply.count("\n"):
        reply = reply.replace("\r\n", "\n")
    lines = (without_reasoning(reply, cut_off=cut_off) + CUT * cut_off).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def no_action(lines: list[str]) -> ProtocolError:
    """The feedback for a reply in which no line starts an action."""
    unknown = next((rest.strip()[:40] for label, rest in map(_label, lines) if label == "Action" and rest.strip()), "")
    problem = f"Unknown action {unknown!r}. Use" if unknown else 'No action found. Start with "Action: " and'
    return (ProtocolError if unknown else NoAction)(f"{problem} one of: {', '.join(ACTIONS)}")


def names_unknown_action(line: str) -> bool:
    """Whether a line is an action's heading, but with a name that is none of ours."""
    label, rest = _label(line)
    name, after = _action_name(rest)
    return label == "Action" and bool(name) and name not in ACTIONS and len(after.split()) < 2


def action_at(lines: list[str], start: int) -> tuple[Action, int]:
    """The action that starts at a line, and the line after its last field."""
    name, rest = _action_name(_label(lines[start])[1])
    heading: dict[str, str] = {}
    if ACTIONS[name].fields[0] == "Path":
        _add_unlabelled(heading, name, rest, [])
    fields, end = _fields(lines, start + 1, ACTIONS[name], heading)
    if _add_unlabelled(fields, name, rest, lines[start + 1 :]) == "Summary":
        end = _unfenced(lines, start + 1, set())[1]
    if name == "edit" and (patch := _mislabelled_patch(lines, start, end, heading | fields)):
        return patch
    return _whole(name, fields, end), end


def _mislabelled_patch(lines: list[str], start: int, end: int, fields: dict[str, str]) -> tuple[Action, int] | None:
    """An `edit` with a patch's fields, or one whose Content is followed by a Replace and so is the old text."""
    known = {"Path": fields.get("Path", "")}
    if "Content" in fields:
        known["Find"] = fields["Content"]
        if not _ends_value("".join(filter(str.strip, lines[end : end + 2]))[:40], {"Replace"}):
            return None
    more, end = _fields(lines, end if "Content" in fields else start + 1, ACTIONS["patch"], known)
    return (Action("patch", known | more), end) if known["Path"] and ACTIONS["patch"].is_met(known | more) else None


def continued(lines: list[str], at: int, write: Action) -> tuple[Action, int] | None:
    """A further write that has fields but no heading. Unless it names a file, it is for the same one."""
    signature = ACTIONS[write.name]
    if not _ends_value(lines[at], set(signature.fields)):
        return None
    fields, end = _fields(lines, at, signature, {"Path": write.fields["Path"]})
    if fields.keys() <= {"Path"} or (write.name == "edit" and "Path" not in fields):
        return None
    return _whole(write.name, {"Path": write.fields["Path"]} | fields, end), end


def block_at(lines: list[str], at: int, path: str) -> tuple[str, int]:
    """The text of the block that opens at a line, and the line after it."""
    opening = FENCE.match(lines[at])
    assert opening
    return _block(lines, at + 1, opening[1], opening[2], _Place("of code", set(), path or ".py"))


def _whole(name: str, fields: dict[str, str], end: int) -> Action:
    if not ACTIONS[name].is_met(fields):
        raise Incomplete(name, fields, end)
    return Action(name, fields)


class _Place(NamedTuple):
    """Where a value stands: its field, the fields that may follow, and the file that it is for."""

    label: str
    awaited: set[str]
    path: str


def _action_name(text: str) -> tuple[str, str]:
    match = _NAME.match(text)
    if match is None or match[2][:1].strip() not in ("", "\0"):
        return "", ""
    return _ACTION_ALIASES.get(match[1].lower(), match[1].lower()), match[2].strip()


def _add_unlabelled(fields: dict[str, str], name: str, rest: str, below: list[str]) -> str:
    """Accept `Action: read app.py`, and a summary with no label. Returns the field's label if it was missing."""
    label = ACTIONS[name].fields[0]
    if label in fields:
        return ""
    given, value = _label(rest)
    value = value if given == label else rest.removeprefix(f"{label} ")
    if label == "Summary":
        value = "\n".join([value, _unfenced(below, 0, set())[0]])
    if (value := _bare(label, value)) and (name != "map" or " " not in value):
        fields[label] = value
    return label


def _fields(lines: list[str], at: int, signature: Signature, known: dict[str, str]) -> tuple[dict[str, str], int]:
    """The fields up to the next action or a field's second use, and the line after them. `known` may be left out."""
    fields: dict[str, str] = {}
    labels, end = signature.fields, at
    while at < len(lines) and not (starts_action(lines[at]) or (fields and names_unknown_action(lines[at]))):
        label, rest = _label(lines[at])
        label = label if label in labels else _LABEL_ALIASES.get(label, "")
        if (label in fields or (label == "Path" and known and fields)) and signature.is_met(known | fields):
            break
        at += 1
        if label in labels and label not in fields:
            place = _Place(label, set(labels) - {label, *fields}, (known | fields).get("Path", ""))
            value, at = _value(lines, at, rest, place)
            if value is not None:
                fields[label], end = value, at
    return fields, end


def _value(lines: list[str], at: int, rest: str, place: _Place) -> tuple[str | None, int]:
    """The value that starts with `rest` and may go on at line `at`, and the line after it."""
    label, awaited, _ = place
    if opening := FENCE.match(rest):
        return _block(lines, at, "", opening[2], place)
    below = at if rest.strip() else next((i for i in range(at, len(lines)) if lines[i].strip()), len(lines))
    if not rest.strip() and below < len(lines) and (opening := FENCE.match(lines[below])):
        return _block(lines, below + 1, opening[1], opening[2], place)
    if label in CODE_FIELDS or label == "Summary":
        more, end = _unfenced(lines, at, awaited)
        text = f"{rest.removeprefix(' ')}\n{more}".strip("\n").rstrip()
        return (text if label in CODE_FIELDS and not text.startswith("`") else _bare(label, text)), end
    if not rest.strip() and below < len(lines) and not _ends_value(lines[below], awaited):
        rest, at = lines[below], below + 1
    return _bare(label, rest) or None, at


def _block(lines: list[str], at: int, margin: str, fence: str, place: _Place) -> tuple[str, int]:
    """A fenced value. Untuned models do not lengthen the fence around Markdown, so inner blocks are counted."""
    depth = 0
    for end in range(at, len(lines)):
        if not (found := _same_fence(lines[end], margin, fence)):
            continue
        depth += 1 if found[3] or (not depth and _opens_inner(lines, at, end, margin, fence, place)) else -1
        if depth < 0:
            indented = all(line.startswith(margin) or not line for line in lines[at:end])
            return "\n".join(line.removeprefix(margin) if indented else line for line in lines[at:end]), end + 1
    raise ProtocolError(
        f"The block {'after ' * place.label.istitle()}{place.label} is not closed. End it with a line of {fence}"
        + (f". If it holds such a line, put {fence}` around it" if lines[at:].count(fence) else "")
    )


def _same_fence(line: str, margin: str, fence: str) -> re.Match[str] | None:
    found = FENCE.match(line)
    return found if found and found[2] == fence and len(found[1]) <= len(margin) else None


def _opens_inner(lines: list[str], start: int, at: int, margin: str, fence: str, place: _Place) -> bool:
    """Whether a bare fence opens a block inside the value, rather than closing the value. A doubt is an error."""
    for following in range(at + 1, len(lines)):
        if _ends_value(lines[following], {*place.awaited, *CODE_FIELDS, "Path"}):
            return False
        if found := _same_fence(lines[following].removesuffix(CUT), margin, fence):
            break
    else:
        # The rest of the inner block may have been lost.
        return lines[-1].endswith(CUT) and at + 1 < len(lines) and _introduces(lines, start, at, place)
    inner = [line for line in lines[at + 1 : following] if line.strip()]
    if found[3] or not inner or place.label not in (*CODE_FIELDS, "of code"):
        return False
    introduced = _introduces(lines, start, at, place)
    if place.path.endswith((".py", ".pyi")):
        return introduced
    # A value's end is followed by a blank line, or by words that lead to the next block.
    if introduced == (not lines[at + 1].strip() or inner[-1].rstrip().endswith(":")):
        raise ProtocolError(f"It is not clear which {fence} ends the block. Put {fence}` around it")
    return introduced


def _introduces(lines: list[str], start: int, at: int, place: _Place) -> bool:
    """Whether the text before a fence leads up to a block. In Python, that takes an open string."""
    if place.path.endswith((".py", ".pyi")):
        text = "\n".join(lines[start:at])
        return place.label != "Find" and (text.count('"""') % 2 == 1 or text.count("'''") % 2 == 1)
    before = lines[at - 1].strip()
    return at == start or not before or before.endswith(":") or before.startswith("#")


def _unfenced(lines: list[str], at: int, awaited: set[str]) -> tuple[str, int]:
    """The lines up to the next field or action, or to a stray fence that closes the whole reply."""
    end = next((i for i in range(at, len(lines)) if _ends_value(lines[i], awaited)), len(lines))
    fences = [i for i in range(at, end) if FENCE.match(lines[i])]
    return "\n".join(lines[at : fences[-1] if len(fences) % 2 else end]), end


def _ends_value(line: str, awaited: set[str]) -> bool:
    """Stricter than `_label`, since code such as `path: str` must not end a value."""
    label = _label(line)[0]
    if not label or line.startswith("    ") or label not in line[:24]:
        return False
    return starts_action(line) or label in awaited or _LABEL_ALIASES.get(label) in awaited


def starts_action(line: str) -> bool:
    label, rest = _label(line)
    return label == "Action" and _action_name(rest)[0] in ACTIONS


def _label(line: str) -> tuple[str, str]:
    match = _LABEL.match(line)
    if match is None:
        return "", ""
    before, label, after, rest = match.groups()
    if not after and before.endswith(("*", "_", "`")):
        rest = rest.removeprefix(before[len(before.rstrip("*_`")) :])
    return label.capitalize(), rest


def _bare(label: str, value: str) -> str:
    """A one-line value without the marks that a model put around it."""
    value = value.strip()
    for mark in ("```", "`", *("\"'" if label in ("Path", "Name", "Pattern", "Lines") else "")):
        inner = value[len(mark) : -len(mark)]
        if value.startswith(mark) and value.endswith(mark) and inner.strip() and mark[0] not in inner:
            return inner.strip()
    return value
