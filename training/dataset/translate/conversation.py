"""Another agent's trace as the turns of our protocol."""

import posixpath
import re
from collections import Counter

from python_vibe.formats import prompt
from python_vibe.formats.calls import Arguments
from python_vibe.formats.prompt import Turn
from python_vibe.formats.protocol import Action, ProtocolError, parse, render
from python_vibe.formats.trace import Trace
from training.dataset.exchanges import Call, Exchange, exchanges
from training.dataset.stats import Stats, Unusable
from training.dataset.translate.scene import Scene, Step, is_absolute
from training.dataset.translate.tools import call_steps

# Closes a request that got no answer, so that the turns still alternate. It is never a target.
_UNFINISHED = Step(Action("done", {"Summary": "Stopped before the end."}), "")
_FOLDER_NAMED = re.compile(r"\[Current working directory: ([^\]\n]+)\]")


def translated_turns(trace: Trace, stats: Stats, no_loss: Counter[str]) -> list[Turn]:
    requests = exchanges(trace)
    calls = [call for exchange in requests for call in exchange.calls]
    scene = Scene(trace.project if is_absolute(trace.project) else _guess_root(calls))
    turns = [prompt.turn("system", prompt.SYSTEM)]
    for exchange in requests:
        steps = []
        for call in exchange.calls:
            made = call_steps(scene, call)
            _count(made, stats, trace.source)
            steps += made
        if exchange.request:
            turns += _turns(scene, exchange, steps, no_loss)
    if len(calls) > 1 and all(call.result is None for call in calls):
        raise Unusable("the log holds no tool results")
    return turns


def _guess_root(calls: list[Call]) -> str:
    """For a log that names no project: the folder that its shell reports, else the one above all the files it used."""
    folders = []
    for call in calls:
        if named := _FOLDER_NAMED.search(call.result or ""):
            return named[1]
        path = Arguments(call.arguments).get("path")
        if isinstance(path, str) and is_absolute(path) and not call.failed:
            folder = posixpath.dirname(path.replace("\\", "/"))
            folders += [folder.split("/")] * ("/." not in folder)
    return "/".join(posixpath.commonprefix(folders))


def _count(steps: list[Step], stats: Stats, source: str) -> None:
    counts = stats.source(source)
    counts.calls += 1
    if core := [step for step in steps if step.core]:
        counts.core_calls += 1
        if reason := next((step.untranslated for step in core if step.untranslated), ""):
            stats.untranslated[reason] += 1
        else:
            counts.core_translated += 1


def _turns(scene: Scene, exchange: Exchange, steps: list[Step], no_loss: Counter[str]) -> list[Turn]:
    finishes = [step for step in steps if step.action.name == "done"]
    closing = Step(Action("done", {"Summary": scene.shorten(exchange.answer)}), "") if exchange.answer else None
    closing = closing or (finishes[-1] if finishes else _UNFINISHED)
    names = {step.action.name for step in steps}
    question = not names & {"patch", "edit", "run"} and (closing is not _UNFINISHED or exchange.request.endswith("?"))
    turns = [prompt.turn("user", prompt.opening(scene.shorten(exchange.request), question=question))]
    for step in steps:
        if step.result is None:
            no_loss["no result was recorded"] += 1
        elif step.action.name != "done":
            turns += [_reply(step, no_loss), prompt.turn("user", step.result)]
    return [*turns, _reply(closing, no_loss)]


def _reply(step: Step, no_loss: Counter[str]) -> Turn:
    reply = prompt.turn("assistant", render(step.action))
    if step.untranslated or not _reads_back(reply["content"], step.action):
        no_loss["no translation"] += 1
    elif step.failed:
        no_loss["failed or rejected"] += 1
    elif step is not _UNFINISHED:
        return reply
    return reply | {"weight": 0}


def _reads_back(reply: str, action: Action) -> bool:
    try:
        return parse(prompt.restore(reply)) == action
    except ProtocolError:
        return False
