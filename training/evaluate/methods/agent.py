"""Through the real runner."""

from python_vibe.engines.base import Engine
from python_vibe.formats.prompt import Turn, opening, turn
from python_vibe.formats.protocol import Action, render
from python_vibe.formats.trace import Message
from training.cases import Case, attempt
from training.evaluate.results import Result, Step


def solve(case: Case, engine: Engine, max_steps: int) -> Result:
    tried = attempt(case, engine, max_steps)
    outcome = tried.outcome
    prompt, *later = outcome.trace.messages
    replies = [message for message in later if message.role == "assistant"]
    first = [call.name for reply in replies[:1] for call in reply.tool_calls]
    return Result(
        id=case.id,
        kind=case.kind,
        solved=tried.solved,
        false_claim=outcome.stop == "done" and not tried.solved,
        unwanted_edit=tried.unwanted_edit,
        first_action=any(name in case.first for name in first) if case.first else None,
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
        for trace in worked_examples()
    ]


def alike(examples: list[list[Turn]], case: Case) -> list[list[Turn]]:
    """Questions for a question and changes for a change: a small model that is shown both answers with a patch."""
    start = opening("", question=bool(case.answer))
    return [example for example in examples if example[0]["content"].startswith(start)]


def _text(message: Message) -> str:
    return "\n".join(render(Action(call.name, call.arguments())) for call in message.tool_calls) or message.content
