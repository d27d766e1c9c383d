"""Taking a model's reasoning out of its reply, so that an action which it only considered is never carried out."""

import re

_NAMES = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)"
_OPENING = re.compile(
    rf"[ \t]*+(?:<{_NAMES}>|\[THINK\]|\u25c1think\u25b7|<\|(?:begin_of_thought|START_THINKING)\|>"
    r"|<\|channel\|?>(?:analysis|thought))",
    re.IGNORECASE,
)
CLOSING = re.compile(
    rf"</{_NAMES}>|\[/THINK\]|\u25c1/think\u25b7|<\|(?:end_of_thought|END_THINKING)\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
_FENCE = re.compile(r" {0,8}(?:[\w*]{1,16}:\** ?)?(`{3,}+) ?([\w+#.-]*+)\s*+$")
# The start of a field's line, of a tool call, or of a line that a diff adds.
_VALUE = re.compile(r"""\W{0,8}(?:Query|Pattern|Argv|Summary)\W{0,3}:|\s*+(?:<tool_call>|\[?\{"|"\w+":)|\+""")


def without_reasoning(reply: str, *, cut_off: bool = False) -> str:
    """The reply less each marked passage. A closing mark with no opening one ends all that came before it.

    That happens when the chat template writes the opening mark. Marks inside a code block are code.
    """
    kept, fence = _outside_marks(reply, fences=True)
    # Reasoning may leave a block open, which would hide its closing mark.
    if fence and not cut_off and re.search(rf"^(?:{CLOSING.pattern})\s*?$", kept, re.IGNORECASE | re.MULTILINE):
        return _outside_marks(reply, fences=False)[0]
    return kept


def _outside_marks(reply: str, *, fences: bool) -> tuple[str, str]:
    """Also returns the fence that is still open at the end."""
    kept: list[str] = []
    thinking, fence, depth = False, "", 0
    for line in reply.removeprefix("\ufeff").split("\n"):
        thinking = thinking or (not fence and bool(_OPENING.match(line)))
        closing = None if fence else CLOSING.search(line)
        if closing and (thinking or _ends_reasoning(line, closing)):
            kept, thinking, line = kept if thinking else [], False, line[closing.end() :].lstrip()
        if thinking:
            continue
        kept.append(line)
        if fences and (found := _FENCE.match(line)) and found[1] == (fence or found[1]):
            depth += 1 if found[2] or not fence else -1
            fence = found[1] if depth else ""
    return "\n".join(kept), fence


def _ends_reasoning(line: str, mark: re.Match[str]) -> bool:
    """False for a mark that is only mentioned: quoted, in mid-sentence, or part of a value."""
    before, after = line[: mark.start()], line[mark.end() :]
    if after.lstrip().startswith(("Action:", "<tool_call>")) or not before.strip():
        return True
    if _VALUE.match(before):
        return False
    return not after.strip() or (after[0] not in "`\"'\\" and before[-1] not in " `\"'")
