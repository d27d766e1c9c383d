"""Another agent's trace as the turns of our protocol: one conversation for each prompt, as in the runner."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from python_vibe.formats import prompt
from python_vibe.formats.calls import Arguments, kind_of
from python_vibe.formats.prompt import Turn
from python_vibe.formats.protocol import Action, ProtocolError, parse, render
from python_vibe.formats.trace import Trace
from training.dataset import selection
from training.dataset.exchanges import Call, Exchange, exchanges
from training.dataset.stats import Stats, Unusable
from training.dataset.task_windows import Reply
from training.dataset.translate import claims, opening
from training.dataset.translate.commands import REVERTED
from training.dataset.translate.scene import FAILED, Scene, Step, is_absolute
from training.dataset.translate.tools import BOOKKEEPING, Translation, translate
from training.recipe import Data
from training.redact.placeholders import PLACEHOLDER
from training.traces import calls as logged

_FOLDER_NAMED = re.compile(r"\[Current working directory: ([^\]\n]+)\]")
_PLACEHOLDER = re.compile(rf"{PLACEHOLDER}|\bREDACTED\b")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[A-Z`])|\n\s*\n")
# How many steps back a command is looked for that printed what a patch quotes.
_RECENT = 40
_ONLY_GO_ON = re.compile(r"(?i)\W*(?:please )?(?:continue|go on|keep going|carry on|resume)\W*")


@dataclass
class _Task:
    """One conversation of the runner's."""

    request: str
    # The request and the answer before it.
    earlier: tuple[str, str] | None
    # Why none of it has loss.
    unwanted: str
    # What the agent fetched with tools that the runner lacks. A user of the runner would paste it in.
    reports: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    # The reason for each call that has no action.
    left_out: list[str] = field(default_factory=list)
    answer: str = ""

    def changes_files(self) -> bool:
        return any(step.changes for step in self.steps)


def translated_turns(trace: Trace, stats: Stats, no_loss: Counter[str], data: Data) -> list[Turn]:
    """The conversations one after another, each from its system turn."""
    requests = _joined(exchanges(trace))
    calls = [call for exchange in requests for call in exchange.calls]
    scene = Scene(trace.project if is_absolute(trace.project) else _guess_root(calls))
    tasks: list[_Task] = []
    count = partial(_count, stats, trace.source)
    for exchange, following in zip(requests, [*requests[1:], None], strict=False):
        request = scene.shorten(opening.own_words(exchange.request))
        unwanted = selection.why_unwanted(exchange, following, data.languages) if request else "before the first prompt"
        earlier = (tasks[-1].request, tasks[-1].answer) if tasks and tasks[-1].request else None
        tasks += _tasks(scene, exchange, _Task(request, earlier, unwanted), data.languages, count)
    if len(calls) > 1 and all(call.result is None for call in calls):
        raise Unusable("the log holds no tool results")
    return [turn for task in tasks for turn in _turns(task, no_loss, notes=data.notes is True)]


def _joined(requests: list[Exchange]) -> list[Exchange]:
    """A prompt that only says to continue belongs to the task before it."""
    joined = requests[:1]
    for exchange in requests[1:]:
        if _ONLY_GO_ON.fullmatch(exchange.request) and not joined[-1].answer:
            joined[-1].calls += exchange.calls
            joined[-1].answer = exchange.answer
        else:
            joined.append(exchange)
    return joined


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


def _tasks(
    scene: Scene, exchange: Exchange, task: _Task, languages: Sequence[str], count: Callable[[Call, Translation], None]
) -> Iterator[_Task]:
    """The task with its steps. A report that comes in after a change starts it afresh, with that report."""
    commits, changed, hidden = scene.commits, False, False
    for call in exchange.calls:
        steps, left_out = made = translate(scene, call)
        count(call, made)
        unwanted = "after a commit, on work that the request may not name" if scene.commits > commits else ""
        if steps and selection.is_foreign(logged.Call(call.name, call.arguments), languages):
            unwanted = selection.OTHER_LANGUAGE
        # A note may speak of a call that the row lacks, or of submitting.
        if steps and not hidden and steps[-1].action.name != "done":
            steps[0].note = scene.shorten(call.remark)
        for step in steps:
            step.no_loss = step.no_loss or unwanted
            _add(task.steps, step)
            changed |= bool(step.changes)
        hidden = left_out not in ("", BOOKKEEPING)
        if left_out and (report := opening.report_in(call)):
            if changed or scene.commits > commits:
                yield task
                task = _Task(task.request, task.earlier, task.unwanted, left_out=[left_out])
                commits, changed = scene.commits, False
            task.reports.append(scene.shorten(report))
        elif left_out:
            task.left_out.append(left_out)
    task.answer = scene.shorten(exchange.answer)
    yield task


def _count(stats: Stats, source: str, call: Call, made: Translation) -> None:
    """A call is translated if all of it became actions that can be learned, whatever then came of the work."""
    counts = stats.source(source)
    is_core = kind_of(call.name) not in ("", "bookkeeping", "plan", "ask", "finish")
    counts.calls += 1
    counts.core_calls += is_core
    if reason := made.left_out or next((step.no_loss for step in made.steps if step.no_loss not in ("", REVERTED)), ""):
        stats.untranslated[reason] += 1
    else:
        counts.translated += 1
        counts.core_translated += is_core


def _add(steps: list[Step], step: Step) -> None:
    """Items of a plan that come one call at a time are one plan. A write is told where its quotation was shown."""
    if steps and step.action.name == steps[-1].action.name == "plan":
        steps[-1].action.fields["Summary"] += "\n" + step.action.fields["Summary"]
        return
    if steps and step.action.fields == {"Argv": "git diff"} and steps[-1].action == step.action:
        return
    if step.quotes and not step.read_again:
        looks = (each for each in reversed(steps[-_RECENT:]) if each.action.name == "run" and not each.changes)
        step.read_again = next((each for each in looks if not each.check and step.quotes in each.result), None)
    steps.append(step)


def _turns(task: _Task, no_loss: Counter[str], *, notes: bool) -> Iterator[Turn]:
    steps = [step for step in task.steps if step.action.name != "done"]
    question = not {step.action.name for step in steps} & {"patch", "edit", "run"}
    closing, unwanted = _closing(task, question=question), task.unwanted
    if not task.changes_files() and set(task.left_out) - {BOOKKEEPING, FAILED}:
        unwanted = unwanted or "the task was done with tools that the runner lacks"
    question &= closing is not None or task.request.endswith("?")
    yield prompt.turn("system", prompt.SYSTEM_WITH_NOTES if notes else prompt.SYSTEM)
    yield prompt.turn("user", opening.first_message(task.request, task.reports, task.earlier, steps, question=question))
    for step in steps:
        yield _reply(step, unwanted, no_loss, notes=notes)
        yield prompt.turn("user", step.result)
    if closing:
        yield _reply(closing, unwanted, no_loss, notes=False)


def _closing(task: _Task, *, question: bool) -> Step | None:
    """The `done` of a task that has one."""
    last = task.steps[-1] if task.steps and task.steps[-1].action.name == "done" else None
    summary, left_out = task.answer or (last.action.fields["Summary"] if last else ""), task.left_out
    if last and not summary:
        # A benchmark's submit says nothing, so it can claim no more than which files changed.
        changed = last.changes or tuple(dict.fromkeys(path for step in task.steps for path in step.changes))
        summary, left_out = f"Changed {', '.join(changed)}.", []
    if not summary:
        return None
    done = Step(Action("done", {"Summary": summary}), "")
    done.no_loss = claims.objection(summary, task.steps, left_out, question=question)
    if task.earlier and not task.steps:
        done.no_loss = done.no_loss or "done: answers from earlier turns that the row cannot show"
    return done


def _reply(step: Step, unwanted: str, no_loss: Counter[str], *, notes: bool) -> Turn:
    text = render(step.action)
    if notes and (note := _short_note(step.note)):
        text = prompt.with_note(note, text)
    reply = cast(Reply, prompt.turn("assistant", text))
    if reason := unwanted or step.no_loss or _fault(reply["content"], step.action):
        no_loss[reason] += 1
        reply["weight"] = 0
    if step.action.name == "done":
        reply["claims"] = step.action.fields["Summary"]
    elif step.quotes:
        reply["quotes"] = prompt.neutralise(step.quotes)
        if again := step.read_again:
            reply["read_again"] = [prompt.turn("assistant", render(again.action)), prompt.turn("user", again.result)]
    reply["shows_work"] = bool(step.changes) or step.result.startswith("Exit 0\ndiff --git")
    return cast(Turn, reply)


def _short_note(remark: str) -> str:
    """The last whole sentences of what the agent said, on one line. They say what it is about to do."""
    prose = remark.rpartition("```")[2][-4 * prompt.MAX_NOTE :].strip().removeprefix("THOUGHT:")
    note = ""
    for sentence in reversed(_SENTENCE_END.split(prose)):
        longer = " ".join([*sentence.split(), note]).strip()
        if len(longer) > prompt.MAX_NOTE:
            break
        note = longer
    return note


def _fault(reply: str, action: Action) -> str:
    if _PLACEHOLDER.search(reply):
        return "holds a placeholder for redacted text"
    try:
        return "" if parse(prompt.restore(reply)) == action else "the runner would misread it"
    except ProtocolError:
        return "the runner would misread it"
