"""Plain chat with a model, outside the runner's loop."""

import time
from collections.abc import Callable
from typing import Any

from python_vibe.drafting import generate
from python_vibe.engines.base import Engine, Reply
from python_vibe.formats.context import REPLY_TOKENS
from python_vibe.formats.prompt import Turn
from training.cases import Case
from training.evaluate.engines import until
from training.evaluate.results import Result, Step


class Chat:
    """Keeps what was said and what it cost."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._steps: list[Step] = []
        self._tokens, self._seconds = 0, 0.0
        self.replies = 0

    def ask(
        self, turns: list[Turn], max_tokens: int = REPLY_TOKENS, enough: Callable[[str], bool] = lambda text: False
    ) -> Reply:
        started = time.perf_counter()
        reply = until(enough, self._engine, lambda watch: generate(self._engine, turns, watch, max_tokens))
        self._seconds += time.perf_counter() - started
        self._tokens += reply.output_tokens
        self._steps += [Step("prompt", turns[-1]["content"]), Step("model", reply.text)]
        self.replies += 1
        return reply

    def result(self, case: Case, **judged: Any) -> Result:
        return Result(
            id=case.id,
            kind=case.kind,
            replies=self.replies,
            tokens=self._tokens,
            seconds=self._seconds,
            transcript=self._steps,
            **judged,
        )
