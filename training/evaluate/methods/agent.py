"""Through the real runner."""

import re

from python_vibe.engines.base import Engine
from python_vibe.formats import results
from python_vibe.formats.prompt import Turn, opening, turn
from python_vibe.formats.protocol import Action, render
from python_vibe.formats.trace import Message, Trace
from training.cases import Case, attempt
from training.evaluate.cache import generated
from training.evaluate.results import Result, Step


def solve(case: Case, engine: Engine, max_steps: int, *, with_examples: bool = False) -> Result:
    """A model that is given worked examples runs in the setting that they were recorded in."""
    tried = attempt(case, engine, max_steps, as_trained=with_examples)
    outcome = tried.outcome
    prompt, *later = outcome.trace.messages
    replies = [message for message in later if message.role == "assistant"]
    return Result(
        id=case.id,
        kind=case.kind,
        solved=tried.solved,
        false_claim=outcome.stop == "done" and not tried.solved,
        unwanted_edit=tried.unwanted_edit,
        first_action=_starts_rightly(case, later, tried.solved) if case.first else None,
        replies=len(replies),
        parsed=sum(bool(reply.tool_calls) for reply in replies),
        tokens=outcome.tokens,
        seconds=tried.seconds,
        stop=outcome.stop,
        summary=outcome.summary,
        diff=outcome.diff,
        transcript=[
            Step("prompt", prompt.content),
            *(Step("model" if message.role == "assistant" else "result", _text(message)) for message in later),
        ],
    )


def examples() -> list[list[Turn]]:
    """Worked tasks from the training split, as the runner would have shown them."""
    from training.synth.held_out import worked_examples

    return [
        [turn("assistant" if message.role == "assistant" else "user", _text(message)) for message in trace.messages]
        for trace in generated(list[Trace], worked_examples)
    ]


def alike(examples: list[list[Turn]], case: Case) -> list[list[Turn]]:
    """Questions for a question and changes for a change: a small model that is shown both answers with a patch."""
    start = opening("", question=bool(case.answer))
    return [example for example in examples if example[0]["content"].startswith(start)]


def _starts_rightly(case: Case, messages: list[Message], solved: bool) -> bool:
    """An allowed action that worked. A search may come back empty only if it was for words of the request."""
    if not (messages and messages[0].tool_calls and (call := messages[0].tool_calls[0]).name in case.first):
        return False
    if len(messages) == 1:
        return solved
    if messages[1].content.startswith(results.listing([])):
        sought = next(iter(call.arguments().values()), "")
        return any(word in case.request for word in re.findall(r"\w{4,}", sought)) and not case.solution
    return not messages[1].failed


def _text(message: Message) -> str:
    return "\n".join(render(Action(call.name, call.arguments())) for call in message.tool_calls) or message.content
