"""The action protocol: one action a turn, as text. The writer is strict and the parser lenient."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby

# A tuned model works only with the prompt and the actions that it was trained on. A result may gain hints.
VERSION = 1


@dataclass(frozen=True)
class Signature:
    """An action's fields in the order written. One of the `required` sets must be given in full."""

    fields: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]
    # What follows the action's name in the system prompt.
    usage: str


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


def usage() -> str:
    """The system prompt's list of actions. Neighbours that take the same fields share a line."""
    groups = groupby(ACTIONS, key=lambda name: ACTIONS[name].usage)
    return "\n".join(f"{', '.join(names)} {fields}".rstrip() for fields, names in groups)


def render(action: Action) -> str:
    lines = [f"Action: {action.name}"]
    for label in ACTIONS[action.name].fields:
        if (value := action.fields.get(label)) is None:
            continue
        if label in CODE_FIELDS or "\n" in value or value != _bare(label, value) or not value or _FENCE.match(value):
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
    "search": "grep",
    "replace": "patch",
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
_FENCE = re.compile(r"( {0,8})(`{3,}+) ?([\w+#.-]*+)\s*+$")
_NAME = re.compile(r"""[\s*_`"']*+([A-Za-z]++)[*`"'.:,]*+(.*)""", re.DOTALL)
_CUT = "\0cut"


def parse(reply: str, *, cut_off: bool = False) -> Action:
    """The first action in a reply. If the reply was `cut_off`, the action must end before the reply does."""
    lines = _lines(reply + _CUT if cut_off else reply)
    start, name, rest = _heading(lines)
    signature = ACTIONS[name]
    try:
        fields = _fields(lines, start + 1, signature.fields)
    except ProtocolError:
        if not cut_off:
            raise
        fields = {"": _CUT}
    _add_unlabelled(fields, name, rest, lines[start + 1 :])
    complete = any(all(label in fields for label in needed) for needed in signature.required)
    if cut_off and (not complete or any(value.endswith(_CUT) for value in fields.values())):
        raise ProtocolError("Your reply was too long and was cut off. Write less at a time")
    if not complete:
        raise ProtocolError(f"{name} needs " + " or ".join(", ".join(needed) for needed in signature.required))
    return Action(name, fields)


def _lines(reply: str) -> list[str]:
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    if reply.count("\r\n") == reply.count("\n"):
        reply = reply.replace("\r\n", "\n")
    lines = reply.removeprefix("\ufeff").split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def _heading(lines: list[str]) -> tuple[int, str, str]:
    """The line that names the action, that name, and what follows it on the line."""
    unknown = None
    for index, line in enumerate(lines):
        label, rest = _label(line)
        if label == "Action":
            name, after = _action_name(rest)
            if name in ACTIONS:
                return index, name, after
            unknown = unknown or rest.strip()[:40]
    problem = f"Unknown action {unknown!r}. Use" if unknown else 'No action found. Start with "Action: " and'
    raise ProtocolError(f"{problem} one of: {', '.join(ACTIONS)}")


def _action_name(text: str) -> tuple[str, str]:
    match = _NAME.match(text)
    if match is None or match[2][:1].strip() not in ("", "\0"):
        return "", ""
    return _ACTION_ALIASES.get(match[1].lower(), match[1].lower()), match[2].strip()


def _add_unlabelled(fields: dict[str, str], name: str, rest: str, below: list[str]) -> None:
    """Accept `Action: read app.py`, and a summary with no label."""
    label = ACTIONS[name].fields[0]
    if label in fields:
        return
    given, value = _label(rest)
    value = value if given == label else rest.removeprefix(f"{label} ")
    if label == "Summary":
        value = "\n".join([value, _unfenced(below, 0, set())[0]])
    if (value := _bare(label, value)) and (name != "map" or " " not in value):
        fields[label] = value


def _fields(lines: list[str], at: int, labels: tuple[str, ...]) -> dict[str, str]:
    fields: dict[str, str] = {}
    while at < len(lines) and not _starts_action(lines[at]):
        label, rest = _label(lines[at])
        label = label if label in labels else _LABEL_ALIASES.get(label, "")
        at += 1
        if label in labels and label not in fields:
            value, at = _value(lines, at, label, rest, set(labels) - {label, *fields})
            if value is not None:
                fields[label] = value
    return fields


def _value(lines: list[str], at: int, label: str, rest: str, awaited: set[str]) -> tuple[str | None, int]:
    """The value that starts with `rest` and may go on at line `at`, and the line after it."""
    if opening := _FENCE.match(rest):
        return _block(lines, at, "", opening[2], label)
    below = at if rest.strip() else next((i for i in range(at, len(lines)) if lines[i].strip()), len(lines))
    if not rest.strip() and below < len(lines) and (opening := _FENCE.match(lines[below])):
        return _block(lines, below + 1, opening[1], opening[2], label)
    if label in CODE_FIELDS or label == "Summary":
        more, end = _unfenced(lines, at, awaited)
        text = f"{rest.removeprefix(' ')}\n{more}".strip("\n").rstrip()
        return (text if label in CODE_FIELDS and not text.startswith("`") else _bare(label, text)), end
    if not rest.strip() and below < len(lines) and not _ends_value(lines[below], awaited):
        rest, at = lines[below], below + 1
    return _bare(label, rest) or None, at


def _block(lines: list[str], at: int, margin: str, fence: str, label: str) -> tuple[str, int]:
    """A fenced value. Untuned models do not lengthen the fence around Markdown, so inner blocks are counted."""
    depth = 0
    for end in range(at, len(lines)):
        found = _FENCE.match(lines[end])
        if not found or found[2] != fence or len(found[1]) > len(margin):
            continue
        depth += 1 if found[3] else -1
        if depth < 0:
            indented = all(line.startswith(margin) or not line for line in lines[at:end])
            return "\n".join(line.removeprefix(margin) if indented else line for line in lines[at:end]), end + 1
    raise ProtocolError(f"The block after {label} is not closed. End it with a line of {fence}")


def _unfenced(lines: list[str], at: int, awaited: set[str]) -> tuple[str, int]:
    """The lines up to the next field or action, or to a stray fence that closes the whole reply."""
    end = next((i for i in range(at, len(lines)) if _ends_value(lines[i], awaited)), len(lines))
    fences = [i for i in range(at, end) if _FENCE.match(lines[i])]
    return "\n".join(lines[at : fences[-1] if len(fences) % 2 else end]), end


def _ends_value(line: str, awaited: set[str]) -> bool:
    """Stricter than `_label`, since code such as `path: str` must not end a value."""
    label = _label(line)[0]
    if not label or line.startswith("    ") or label not in line[:24]:
        return False
    return _starts_action(line) or label in awaited or _LABEL_ALIASES.get(label) in awaited


def _starts_action(line: str) -> bool:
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
