"""An engine as an evaluation sets it up."""

import re
from collections.abc import Callable
from dataclasses import replace

from python_vibe.engines.base import Engine, OnText, Reply, Request
from python_vibe.formats.context import size
from python_vibe.formats.prompt import Turn

# Matched against a reply read backwards: it ends in the same 40 characters or more, four times over.
_LOOP = re.compile(r"(.{40,200}?)\1{3}", re.DOTALL)


class Capped:
    """Replies are kept short, since an untuned model may never end its turn. One that loops counts as cut off.

    Each of `examples` is a worked task. Those that fit in half the context go between the system prompt and the task.
    """

    def __init__(
        self, engine: Engine, max_tokens: int, *, examples: list[list[Turn]] | None = None, grammar: bool = True
    ) -> None:
        self._engine, self._max_tokens, self._grammar = engine, max_tokens, grammar
        self._shown: list[Turn] = []
        for example in examples or []:
            if size(self._shown + example, engine.count_tokens) <= engine.context_size // 2:
                self._shown += example
        self.name, self.tuned, self.resample = engine.name, engine.tuned, engine.resample
        self.notes = engine.notes
        self.context_size = engine.context_size - size(self._shown, engine.count_tokens)

    def count_tokens(self, text: str) -> int:
        return self._engine.count_tokens(text)

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        request = replace(
            request,
            turns=[*request.turns[:1], *self._shown, *request.turns[1:]],
            max_tokens=min(request.max_tokens, self._max_tokens),
            grammar=request.grammar and self._grammar,
        )
        return until(_loops, self._engine, lambda watch: self._engine.generate(request, watch), on_text, cut_off=True)

    def close(self) -> None:
        self._engine.close()


class _Enough(Exception):
    pass


def until(
    enough: Callable[[str], bool],
    engine: Engine,
    generate: Callable[[OnText], Reply],
    on_text: OnText | None = None,
    *,
    cut_off: bool = False,
) -> Reply:
    """The reply, ended as soon as its text so far is enough."""
    text, signal = "", _Enough()

    def watch(piece: str) -> None:
        nonlocal text
        text += piece
        if on_text:
            on_text(piece)
        if enough(text):
            raise signal

    try:
        return generate(watch)
    except _Enough as raised:
        if raised is not signal:
            raise
        return Reply(text, output_tokens=engine.count_tokens(text), cut_off=cut_off)


def _loops(text: str) -> bool:
    return _LOOP.match(text[:-801:-1]) is not None
