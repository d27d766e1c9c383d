"""A one-shot reply that has passed the guard: checked, retried once, then refused."""

import re
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from python_vibe.engines.base import Engine, Reply, Request
from python_vibe.errors import UserError
from python_vibe.formats.context import REPLY_TOKENS, prompt_budget, size
from python_vibe.formats.prompt import SYSTEM, Turn, restore, turn
from python_vibe.formats.protocol import ProtocolError, parse
from python_vibe.formats.reasoning import without_reasoning
from python_vibe.project.rules import syntax_error
from python_vibe.safety.guard import FILE_RULES, Violation, check

SCRIPT_SYSTEM = (
    "You write one complete Python script. Use only the standard library unless told otherwise. "
    "Reply with the script in one ```python block."
)
# An open block runs to the end of the text.
CODE_BLOCK = re.compile(r"^( {0,8}`{3,20})([\w+-]*)[ \t]*\n(.*?)(?:^\1[ \t]*$|\Z)", re.MULTILINE | re.DOTALL)


class Blocked(UserError):
    def __init__(self, violations: list[Violation]) -> None:
        super().__init__(f"the draft was refused twice ({'; '.join(map(str, violations))}). Reword the request.")


def script_turns(prompt: str) -> list[Turn]:
    return [turn("system", SCRIPT_SYSTEM), turn("user", prompt)]


def guarded_draft(
    engine: Engine,
    turns: list[Turn],
    *,
    script: bool = False,
    on_text: Callable[[str], None] | None = None,
    on_retry: Callable[[list[Violation]], None] | None = None,
) -> Reply:
    """With `script`, the reply must also hold whole, valid Python. What `on_text` gets has not been checked yet."""

    def attempt(prompt: list[Turn]) -> tuple[Reply, list[Violation]]:
        reply = generate(engine, prompt, on_text, 2 * REPLY_TOKENS)
        return reply, _script_violations(reply) if script else _prose_violations(reply)

    reply, violations = attempt(turns)
    if violations:
        if on_retry:
            on_retry(violations)
        again = turns[-1].copy()
        again["content"] += f"\n\nYour first reply was refused: {'; '.join(map(str, violations))}. Reply again."
        reply, violations = attempt([*turns[:-1], again])
    if violations:
        raise Blocked(violations)
    return reply


def generate(
    engine: Engine,
    turns: list[Turn],
    on_text: Callable[[str], None] | None = None,
    max_tokens: int = REPLY_TOKENS,
) -> Reply:
    """An unchecked reply that fits beside its prompt. A tuned model's closing action is unwrapped to its text."""
    least = engine.context_size - prompt_budget(engine.context_size)
    room = max(engine.context_size * 7 // 8 - size(turns, engine.count_tokens), least)
    request = Request(turns, min(max_tokens, room), action=turns[0]["content"] == SYSTEM)
    reply = engine.generate(request, on_text)
    text = without_reasoning(restore(reply.text), cut_off=reply.cut_off)
    if text.startswith("Action:"):
        with suppress(ProtocolError):
            text = parse(text).fields.get("Summary", text)
    return replace(reply, text=text)


def code_of(reply: str) -> str:
    """The longest Python block in a reply, or all of a reply that has no block."""
    blocks = CODE_BLOCK.findall(reply.replace("\r\n", "\n"))
    python = [code for _, language, code in blocks if language.lower().startswith("py")]
    code = max(python or [code for _, language, code in blocks if not language], key=len, default=reply)
    # A block inside a list item is indented as a whole.
    return (textwrap.dedent(code) if code.startswith(" ") else code).strip("\n").rstrip() + "\n"


def _prose_violations(reply: Reply) -> list[Violation]:
    return [violation for violation in check(reply.text) if violation.code not in FILE_RULES]


def _script_violations(reply: Reply) -> list[Violation]:
    code = code_of(reply.text)
    if violations := check(code) or _prose_violations(reply):
        return violations
    if reply.cut_off:
        return [Violation("PV008", "the script was cut off at the length limit. Write a shorter one")]
    error = syntax_error("draft.py", code)
    return [Violation("PV008", f"the script does not parse: {error}")] if error else []
