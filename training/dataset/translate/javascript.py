"""Reading the one tool call in the JavaScript that Codex gives to its `exec` tool."""

import re

from python_vibe.formats.edits import NoTranslation

_UNREAD = "JavaScript that does more than call one tool"
_STRING = r"""(?:String\.raw)?(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_TOKEN = re.compile(rf"{_STRING}|//[^\n]*|[\w$]+|\S", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}


def tool_call(source: str) -> tuple[str, dict[str, str]]:
    """The tool's name and its text arguments, given in place or bound to variables. A bare one is named "input"."""
    tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")] + [""] * 6
    calls = [at for at, token in enumerate(tokens) if token == "tools" and tokens[at + 1] == "."]
    if len(calls) != 1 or {"for", "while", "map"} & set(tokens[: calls[0]]):
        raise NoTranslation(_UNREAD)
    bound: dict[str, str] = {}
    for at in range(1, calls[0]):
        if tokens[at] == "=":
            bound.pop(tokens[at - 1], None)
            if (value := _text(tokens, at + 1, bound)) is not None:
                bound[tokens[at - 1]] = value
    name, start = tokens[calls[0] + 2], calls[0] + 4
    if tokens[start] != "{":
        found = {"input": _text(tokens, start, bound)}
    else:
        end = tokens.index("}", start) if "}" in tokens[start:] else start
        keys = [at + 1 for at in range(start, end) if tokens[at] in ("{", ",")]
        found = {tokens[at].strip("\"'"): _text(tokens, at + 2 * (tokens[at + 1] == ":"), bound) for at in keys}
    return name, {key: value for key, value in found.items() if value is not None}


def _text(tokens: list[str], at: int, bound: dict[str, str]) -> str | None:
    """The value of literals and variables joined by `+`, or of a list of them with `.join`. None for anything else."""
    is_list, parts = tokens[at] == "[", []
    at += is_list
    while (part := bound.get(tokens[at], _literal(tokens[at]))) is not None:
        parts.append(part)
        at += 1
        if tokens[at] != ("," if is_list else "+"):
            break
        at += 1
    if is_list:
        glue = _literal(tokens[at + 4]) if tokens[at : at + 4] == ["]", ".", "join", "("] else None
        if glue is None:
            return None
        return glue.join(parts)
    return "".join(parts) if parts and tokens[at - 1] != "+" and tokens[at] not in (".", "[", "(") else None


def _literal(token: str) -> str | None:
    text = token.removeprefix("String.raw")
    if len(text) < 2 or text[0] not in "\"'`" or (text[0] == "`" and re.search(r"(?<!\\)\$\{", text)):
        return None
    if text != token:
        return text[1:-1]
    plain = _ESCAPE.sub(lambda m: _LETTERS.get(m[4], m[4]) if m[4] else chr(int(m[1] or m[2] or m[3], 16)), text[1:-1])
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
