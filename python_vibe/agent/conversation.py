"""One attempt's exchange with the model, kept twice: whole for the trace, and condensed for the prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from python_vibe.agent.task import Supervisor
from python_vibe.engines.base import Engine, Reply, Request
from python_vibe.formats.context import CountTokens, condense, prompt_budget, size
from python_vibe.formats.prompt import (
    SYSTEM,
    SYSTEM_WITH_NOTES,
    UNTUNED_SYSTEM,
    Turn,
    note_in,
    restore,
    turn,
    with_note,
)
from python_vibe.formats.protocol import Action, render
from python_vibe.formats.trace import Message, ToolCall

# Enough to write a file of a few hundred lines.
MAX_REPLY_TOKENS = 4096
# How much of a reply that did not parse is kept: a long one would invite more of the same.
_KEPT_OF_FAILURE = 600
_END_OF_BLOCK = "\n```\n\n"


def as_turns(messages: Sequence[Message]) -> Iterator[Turn]:
    """A trace's messages as the model saw them: calls in the protocol's form, and results as the user's turns."""
    for message in messages:
        calls = [render(Action(call.name, call.arguments())) for call in message.tool_calls]
        if message.role != "system" and (text := "\n".join(filter(None, [message.content, *calls]))):
            yield turn("assistant" if message.role == "assistant" else "user", text)


class Conversation:
    def __init__(
        self,
        first: str,
        earlier: Sequence[Message],
        engine: Engine,
        supervisor: Supervisor,
        count_tokens: CountTokens,
        *,
        guided: bool,
    ) -> None:
        """A `guided` model gets the fuller system prompt."""
        self.messages = [Message("user", first)]
        self.guided = guided
        self.steps = self.tokens = self._calls = 0
        # What the model last gave with `done`.
        self.last_summary = ""
        system = UNTUNED_SYSTEM if guided else SYSTEM_WITH_NOTES if engine.notes else SYSTEM
        self._turns = [turn("system", system), *as_turns(earlier), turn("user", first)]
        self._request = Request([])
        self._engine = engine
        self._supervisor = supervisor
        self._count_tokens = count_tokens

    def ask(
        self, temperature: float, seed: int, barred: tuple[str, ...], *, grammar: bool, one_block: bool = False
    ) -> Reply:
        """The next reply. With `one_block`, it ends with its first block of code."""
        context_size = self._engine.context_size
        budget = prompt_budget(context_size)
        fitted = condense(self._turns, budget, self._count_tokens)
        if fitted is not self._turns:
            self._supervisor.on_note("The context is full, so earlier steps were shortened.")
        self._turns = fitted
        room = max(context_size - size(fitted, self._count_tokens) - context_size // 8, context_size - budget)
        self._request = Request(
            list(fitted),
            min(room, MAX_REPLY_TOKENS),
            action=True,
            grammar=grammar,
            stop=(_END_OF_BLOCK,) * one_block,
            barred=barred,
        )
        self.steps += 1
        return self._draw(temperature, seed)

    def ask_again(self, temperature: float, seed: int) -> Reply:
        """Another reply for the same step."""
        self._supervisor.on_note("That would not help, so the model tries again.")
        return self._draw(temperature, seed)

    def _draw(self, temperature: float, seed: int) -> Reply:
        request = replace(self._request, temperature=temperature, seed=seed)
        reply = self._engine.generate(request, self._supervisor.on_text)
        self.tokens += reply.output_tokens
        unclosed = request.stop and not reply.cut_off and reply.text.count("```") % 2
        return replace(reply, text=reply.text + _END_OF_BLOCK) if unclosed else reply

    def add_action(self, action: Action, reply: str = "") -> None:
        """The model sees its action in the strict form, without any prose or imagined results around it.

        One that was trained to write notes also sees the note that opened its `reply`.
        """
        note = note_in(restore(reply)) if self._engine.notes else ""
        self._calls += 1
        if action.name == "done":
            self.last_summary = action.fields["Summary"]
        call = ToolCall.of(f"call_{self._calls}", action.name, action.fields)
        self.messages.append(Message("assistant", note, tool_calls=[call]))
        self._turns.append(turn("assistant", with_note(note, render(action))))

    def add_unparsed(self, text: str) -> None:
        text = text[:_KEPT_OF_FAILURE]
        self.messages.append(Message("assistant", text, failed=True))
        self._turns.append(turn("assistant", text))

    def add_result(self, action: Action | None, result: str, *, failed: bool) -> None:
        call = f"call_{self._calls}"
        self.messages.append(Message("tool", result, [], call, failed) if action else Message("user", result))
        self._turns.append(turn("user", result))
        self._supervisor.on_result(action, result)
