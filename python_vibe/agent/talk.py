"""Plain talk about a project: a guarded reply in prose, for which the model may look things up and do nothing else."""

from collections.abc import Callable
from itertools import count, takewhile
from types import SimpleNamespace
from typing import cast
from uuid import uuid4

from python_vibe.actions import PERFORM, Tools
from python_vibe.agent.first_message import located
from python_vibe.agent.task import Supervisor
from python_vibe.engines.base import Engine, Reply
from python_vibe.formats import results
from python_vibe.formats.context import TURN_TOKENS, ContextError, clip, condense, prompt_budget, size
from python_vibe.formats.passages import Step
from python_vibe.formats.prompt import Turn, restore, turn
from python_vibe.formats.protocol import ACTIONS, Action, ProtocolError, render
from python_vibe.formats.trace import Message, ToolCall
from python_vibe.project.outline import outline
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.replies import ReplyReader

LOOK_UPS = ("map", "glob", "grep", "locate", "read")
SYSTEM = (
    "You are a concise assistant to a Python programmer. You cannot change files or run code in this conversation: "
    "the user does that by starting a line with edit: or run:."
)
_HOW_TO_LOOK = (
    "Answer in plain words. Only if you need code of the project that you have not been shown, reply with nothing but "
    'a line "Action: NAME" and a line "FIELD: value" for each field, and wait for the result. Names and fields: '
    + "; ".join(f"{name} {ACTIONS[name].usage}".rstrip() for name in LOOK_UPS)
)
_OUTLINE_TOKENS = 300


class Talk:
    """One model's side of a conversation. `draft` gives a reply that has passed the guard."""

    def __init__(
        self,
        engine: Engine,
        workspace: Workspace,
        supervisor: Supervisor,
        draft: Callable[[list[Turn]], Reply],
        turns: list[Turn],
    ) -> None:
        # As they were last sent, so that the next prompt starts the same and the engine's cache holds.
        self.turns = turns
        # The latest answer's look-ups and their results, for the log.
        self.looked_up: list[Message] = []
        self._engine, self._workspace, self._supervisor, self._draft = engine, workspace, supervisor, draft
        self._budget = prompt_budget(engine.context_size)
        # A tuned model knows actions only under the prompt that it was trained with.
        self._offers_look_ups = not engine.tuned

    def named_code(self, text: str) -> list[str]:
        """Excerpts for the files and names in a message, in a quarter of the context at most."""
        excerpts, room = [], self._budget // 4
        for excerpt in located(self._workspace, text):
            if (cost := self._engine.count_tokens(excerpt)) <= room:
                excerpts.append(excerpt)
                room -= cost
        return excerpts

    def answer(self, prompt: str, files: list[str], max_steps: int) -> Reply:
        """The first reply that is no look-up. One that would write or run is only text.

        `files` go in the system turn, so that they are there once and are never shortened.
        """
        self.looked_up, reply = [], None
        if self._offers_look_ups:
            turns = self._fitted([_HOW_TO_LOOK, *files], prompt)
            reply = self._after_look_ups(turns, max_steps)
        if reply is None:
            room = min(_OUTLINE_TOKENS, self._budget // 8)
            project = [] if self._engine.tuned else [f"Project:\n{outline(self._workspace, budget=room)}"]
            turns = self._fitted([*project, *files], prompt)
            found = "\n\n".join(message.content for message in self.looked_up if message.role == "tool")
            room = self._budget - size(turns, self._engine.count_tokens) - 2 * TURN_TOKENS
            found = f"\n\n{clip(found, room, self._engine.count_tokens)}" if found and room > 0 else ""
            reply = self._draft([*turns[:-1], turn("user", restore(turns[-1]["content"]) + found)])
        self.turns = [*turns[1:], turn("assistant", reply.text)]
        return reply

    def _after_look_ups(self, turns: list[Turn], max_steps: int) -> Reply | None:
        """None if the model garbles a look-up, repeats one or runs out of steps. It must then answer with no more."""
        reader = ReplyReader(self._workspace, question=True, tuned=False)
        steps: list[Turn] = []
        for number in count():
            if number and number % max_steps == 0 and not self._supervisor.go_on(number):
                break
            reply = self._draft(self._with_steps(turns, steps))
            sent = reader.steps(reply)
            if isinstance(sent[0], ProtocolError) and reply.text.lstrip("`\n").startswith("Action"):
                # A small model only copies the instructions, and would do so for every message.
                self._offers_look_ups = bool(steps)
                break
            if not (actions := cast(list[Action], list(takewhile(_is_look_up, sent)))):
                return reply
            if (asked := turn("assistant", "\n\n".join(map(render, actions)))) in steps:
                break
            steps += [asked, turn("user", "\n\n".join(map(self._look_up, actions)))]
        return None

    def _fitted(self, shown: list[str], prompt: str) -> list[Turn]:
        turns = [turn("system", "\n\n".join([SYSTEM, *shown])), *self.turns, turn("user", prompt)]
        try:
            fitted = condense(turns, self._budget, self._engine.count_tokens)
        except ContextError:
            fitted = condense([turns[0], turns[-1]], self._budget, self._engine.count_tokens)
        if fitted is not turns:
            self._supervisor.on_note("The context is full, so earlier messages were shortened.")
        return fitted

    def _with_steps(self, turns: list[Turn], steps: list[Turn]) -> list[Turn]:
        """Where not all fits, what was looked up for this message comes before the earlier ones."""
        if not steps or size([*turns, *steps], self._engine.count_tokens) <= self._budget:
            return [*turns, *steps]
        return condense([turns[0], turns[-1], *steps], self._budget, self._engine.count_tokens)

    def _look_up(self, action: Action) -> str:
        # It has nothing with which to write or run.
        tools = cast(Tools, SimpleNamespace(workspace=self._workspace))
        try:
            result, failed = str(PERFORM[action.name](tools, action.fields)), False
        except Refused as refusal:
            result, failed = results.error(str(refusal)), True
        call = ToolCall.of(f"call_{uuid4().hex[:8]}", action.name, action.fields)
        self.looked_up += [Message("assistant", tool_calls=[call]), Message("tool", result, [], call.id, failed)]
        self._supervisor.on_result(action, result)
        return result


def _is_look_up(step: Step) -> bool:
    return isinstance(step, Action) and step.name in LOOK_UPS
