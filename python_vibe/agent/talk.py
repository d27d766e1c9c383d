"""Plain talk about a project: a guarded reply in prose, for which the model may look things up and do nothing else."""

from collections.abc import Callable
from itertools import count, takewhile
from types import SimpleNamespace
from typing import cast
from uuid import uuid4

from python_vibe.actions import PERFORM, Tools
from python_vibe.agent.prelude import located
from python_vibe.agent.task import Supervisor
from python_vibe.engines.base import Engine, Reply
from python_vibe.errors import UserError
from python_vibe.formats import results
from python_vibe.formats.context import ContextError, condense, prompt_budget, size
from python_vibe.formats.passages import Step
from python_vibe.formats.prompt import Turn, turn
from python_vibe.formats.protocol import ACTIONS, Action, render
from python_vibe.formats.trace import Message, ToolCall
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.replies import ReplyReader

LOOK_UPS = ("map", "glob", "grep", "locate", "read")
SYSTEM = (
    "You are a concise assistant to a Python programmer. You cannot change files or run code in this conversation: "
    "the user does that by starting a line with edit: or run:."
)
# A tuned model is not told this: it knows actions only under the prompt that it was trained with.
_HOW_TO_LOOK = (
    "Answer in plain words. Only if you need code of the project that you have not been shown, reply with nothing but "
    'a line "Action: NAME" and a line "FIELD: value" for each field, and wait for the result. Names and fields: '
    + "; ".join(f"{name} {ACTIONS[name].usage}".rstrip() for name in LOOK_UPS)
)
_ANSWER_NOW = "You have that result already. Now answer in plain words."


class Talk:
    """One message and its answer. `draft` gives a reply that has passed the guard."""

    def __init__(
        self, engine: Engine, workspace: Workspace, supervisor: Supervisor, draft: Callable[[list[Turn]], Reply]
    ) -> None:
        # The look-ups and their results, for the log.
        self.looked_up: list[Message] = []
        self._engine, self._workspace, self._supervisor, self._draft = engine, workspace, supervisor, draft
        self._budget = prompt_budget(engine.context_size)

    def named_code(self, text: str) -> list[str]:
        """Excerpts for the files and names in a message, in a quarter of the context at most."""
        excerpts, room = [], self._budget // 4
        for excerpt in located(self._workspace, text):
            if (cost := self._engine.count_tokens(excerpt)) <= room:
                excerpts.append(excerpt)
                room -= cost
        return excerpts

    def fitted(self, earlier: list[Turn], prompt: str, files: list[str]) -> list[Turn]:
        """The turns to send. `files` go in the system turn, so that they are there once and are never shortened."""
        how = [] if self._engine.tuned else [_HOW_TO_LOOK]
        turns = [turn("system", "\n\n".join([SYSTEM, *how, *files])), *earlier, turn("user", prompt)]
        try:
            fitted = condense(turns, self._budget, self._engine.count_tokens)
        except ContextError:
            fitted = condense([turns[0], turns[-1]], self._budget, self._engine.count_tokens)
        if fitted is not turns:
            self._supervisor.on_note("The context is full, so earlier messages were shortened.")
        return fitted

    def answer(self, turns: list[Turn], max_steps: int) -> Reply:
        """The first reply that is no look-up. One that would write or run is only text."""
        reader = ReplyReader(self._workspace, question=True, tuned=self._engine.tuned)
        steps: list[Turn] = []
        asked: list[list[Action]] = []
        for number in count():
            if number and number % max_steps == 0 and not self._supervisor.go_on(number):
                break
            reply = self._draft(self._with_steps(turns, steps))
            if not (actions := cast(list[Action], list(takewhile(_is_look_up, reader.steps(reply))))):
                return reply
            if asked.count(actions) == 2:
                break
            found = [_ANSWER_NOW] if actions in asked else [self._look_up(action) for action in actions]
            steps += [turn("assistant", "\n\n".join(map(render, actions))), turn("user", "\n\n".join(found))]
            asked.append(actions)
        raise UserError("the model kept looking and gave no answer. Name the file, as in [file.py], or use ask:.")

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
