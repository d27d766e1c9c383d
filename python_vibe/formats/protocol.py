"""The action protocol: one action a turn, as text. The writer is strict and the parser lenient."""

import re
from dataclasses import dataclass, field

# A tuned model works only with the prompts and results that it was trained on. Raise this when they change.
VERSION = 1


@dataclass(frozen=True)
class Signature:
    """An action's fields in the order written. One of the `required` sets must be given in full."""

    fields: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]


def _takes(*required: str, optional: tuple[str, ...] = ()) -> Signature:
    return Signature(required + optional, (required,))


ACTIONS = {
    "map": _takes(optional=("Path",)),
    "glob": _takes("Pattern"),
    "grep": _takes("Query", optional=("Path",)),
    "locate": _takes("Name"),
    "read": _takes("Path", optional=("Lines",)),
    "patch": Signature(("Path", "Find", "Replace", "Append"), (("Path", "Find", "Replace"), ("Path", "Append"))),
    "edit": _takes("Path", "Content"),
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


def render(action: Action) -> str:
    lines = [f"Action: {action.name}"]
    for label in ACTIONS[action.name].fields:
        if (value := action.fields.get(label)) is None:
            continue
        if label in CODE_FIELDS or "\n" in value or value != _inline(value) or not value or _FENCE.match(value):
            lines.append(f"{label}:\n{fenced(value)}")
        else:
            lines.append(f"{label}: {value}")
    return "\n".join(lines)


def fenced(text: str) -> str:
    """`text` in a fence longer than any run of backticks within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else f"{fence}\n{fence}"


_LABEL = re.compile(r"[ >#*_`-]{0,8}([A-Za-z]+)[*_`]{0,3} ?:(?:\*\*|__)?(?: |$|(?=\S))(.*)", re.DOTALL)
_FENCE = re.compile(r" {0,3}(`{3,})[\w+-]*\s*$")


def parse(reply: str) -> Action:
    """The first action in a reply."""
    lines = reply.split("\n")
    start = next((i for i, line in enumerate(lines) if _label(line)[0] == "Action"), None)
    if start is None:
        raise ProtocolError('No action found. Start your reply with "Action: " and one of: ' + ", ".join(ACTIONS))
    name = _label(lines[start])[1].strip(" \r*_`.\"'").lower()
    if name not in ACTIONS:
        raise ProtocolError(f"Unknown action {name[:40]!r}. Use one of: " + ", ".join(ACTIONS))
    signature = ACTIONS[name]
    fields = _fields(lines, start + 1, signature.fields)
    if not any(all(label in fields for label in needed) for needed in signature.required):
        raise ProtocolError(f"{name} needs " + " or ".join(", ".join(needed) for needed in signature.required))
    return Action(name, fields)


def _fields(lines: list[str], at: int, labels: tuple[str, ...]) -> dict[str, str]:
    fields: dict[str, str] = {}
    while at < len(lines):
        label, rest = _label(lines[at])
        at += 1
        if label == "Action":
            break
        if label not in labels or label in fields:
            continue
        opening = _FENCE.match(rest)
        if not rest.strip() and at < len(lines) and (opening := _FENCE.match(lines[at])):
            at += 1
        if opening:
            fields[label], at = _block(lines, at, opening[1], label)
        elif label in CODE_FIELDS or label == "Summary":
            open_labels = {"Action", *labels} - {label, *fields}
            end = next((i for i in range(at, len(lines)) if _label(lines[i])[0] in open_labels), len(lines))
            text = "\n".join([rest, *lines[at:end]]).strip("\n").rstrip()
            fields[label], at = (text if label in CODE_FIELDS else _inline(text)), end
        elif value := _inline(rest):
            fields[label] = value
    return fields


def _block(lines: list[str], at: int, fence: str, label: str) -> tuple[str, int]:
    for end in range(at, len(lines)):
        if lines[end].strip() == fence:
            return "\n".join(lines[at:end]), end + 1
    raise ProtocolError(f"The block after {label} is not closed. End it with a line of {fence}")


def _label(line: str) -> tuple[str, str]:
    match = _LABEL.match(line)
    return (match[1].capitalize(), match[2]) if match else ("", "")


def _inline(value: str) -> str:
    value = value.strip()
    return value[1:-1].strip() if len(value) > 2 and value[0] == value[-1] == "`" and value.count("`") == 2 else value
