"""The conversation as a model sees it, the same in the runner and in a training row."""

import re
from typing import NotRequired, TypedDict

from python_vibe.formats.protocol import usage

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


class Turn(TypedDict):
    role: str
    content: str
    # 0 on an assistant turn that is context only and carries no loss.
    weight: NotRequired[int]


def turn(role: str, content: str) -> Turn:
    return {"role": role, "content": neutralise(content)}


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
