"""Control tokens inside a tool call's arguments, escaped on the way to the model and restored on the way back."""

import json
import re
from collections.abc import Callable

from python_vibe.formats.trace import Function, ToolCall

_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')


def with_strings(call: ToolCall, change: Callable[[str], str]) -> ToolCall:
    """`call` with `change` applied to each string in its arguments, which otherwise stay as they were written."""

    def changed(match: re.Match[str]) -> str:
        before = json.loads(match[0])
        return match[0] if (after := change(before)) == before else json.dumps(after)

    return ToolCall(call.id, Function(call.name, _JSON_STRING.sub(changed, call.function.arguments or "{}")))
