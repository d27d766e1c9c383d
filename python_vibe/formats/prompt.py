"""The conversation as a model sees it, the same in the runner and in a training row."""

import re
from typing import NotRequired, TypedDict

from python_vibe.formats.protocol import usage

# What tuned models were trained on.
SYSTEM = f"""\
You work on a Python project. Reply with one action, then wait for its result. Example:
Action: patch
Path: app.py
Find:
```
x = 1
```
Replace:
```
x = 2
```
Actions and their fields:
{usage()}
End with done, giving your answer as its Summary."""
# For a model that was tuned to say briefly why, before an action.
NOTE, MAX_NOTE = "Note: ", 300
SYSTEM_WITH_NOTES = f'{SYSTEM}\nBefore an action you may write one line that starts with "{NOTE}".'

# For any other model. It has no example, since a small model would copy one.
UNTUNED_SYSTEM = """\
You work on a Python project. To act, reply with a line "Action: NAME" and a line "Field: value" for each field, with \
code in a fenced block on the lines after its field. Then wait for the result. The actions and their fields:
read Path [Lines], grep Query [Path], glob Pattern, locate Name (a definition and its uses), map (an outline)
patch Path Find Replace (Find is copied from the file), or patch Path Append
edit Path Content (a new or whole file)
run Argv (a shell line; no network)
skill Name, ask Summary (a question for the user), done Summary (your answer, once the work is finished)
To change a function that you were shown, you may instead write its new version in a code block."""


class Turn(TypedDict):
    role: str
    content: str
    # 0 on an assistant turn that is context only and carries no loss.
    weight: NotRequired[int]


def turn(role: str, content: str) -> Turn:
    return {"role": role, "content": neutralise(content)}


def note_in(reply: str) -> str:
    """The note that opens a reply, if one does."""
    return reply.partition("\n")[0].removeprefix(NOTE).strip()[:MAX_NOTE] if reply.startswith(NOTE) else ""


def with_note(note: str, action: str) -> str:
    return f"{NOTE}{note}\n{action}" if note else action


def opening(request: str, *, question: bool) -> str:
    """The line that opens a task's first message."""
    return f"{'Question' if question else 'Task'}: {request.strip()}"


_CONTROL = r"(?:[|\uff5c][\w\u2581.:-]{1,40}[|\uff5c]|/?s|/?tool_(?:call|response)|(?:start|end)_of_turn)>"
_LIVE = re.compile(rf"<(?=\\*+{_CONTROL})")
_NEUTRAL = re.compile(rf"<\\(?=\\*+{_CONTROL})")


def neutralise(text: str) -> str:
    """Escape text such as `<|im_end|>`, which a tokenizer would read as the end of a turn."""
    return _LIVE.sub(r"<\\", text)


def restore(text: str) -> str:
    """Undo `neutralise` in a model's reply, so that what it copied from a file matches the file."""
    return _NEUTRAL.sub("<", text)
