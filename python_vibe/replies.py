"""From a model's reply, in any usual form, to the actions that the runner carries out.

    reader = ReplyReader(workspace, question=False, tuned=False)
    reader.note_shown(first_message)
    for step in reader.steps(reply):
        action = reader.action(step)  # only once the steps before it are done

`action` raises `ProtocolError` or `Refused` with feedback for the model. No step may follow one that has failed.
"""

import re
import textwrap
from contextlib import suppress

from python_vibe.engines.base import Reply
from python_vibe.formats import passages, protocol
from python_vibe.formats.edits import Append, Insert, Replace, Write, plain_action
from python_vibe.formats.passages import Code, Passage, Step
from python_vibe.formats.prompt import restore
from python_vibe.formats.protocol import CUT_OFF, FENCE, Action, ProtocolError
from python_vibe.formats.reasoning import without_reasoning
from python_vibe.project import definitions, patching, symbols
from python_vibe.project.rules import Mistake, Refused, is_python, syntax_error
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Workspace

_LOOK_UPS = frozenset({"map", "glob", "grep", "locate", "read", "skill"})
_RUN_OF_ONE = re.compile(r"(\S{1,4}\s{0,2})\1{20}\s*\Z")
_REPEATS = 'Your reply was cut off in a long run of one thing. Write it as an expression, such as "0" * 40'


class ReplyReader:
    """Lasts for one conversation. A `tuned` model's reply is one action of the protocol, taken as it is."""

    def __init__(self, workspace: Workspace, *, question: bool, tuned: bool) -> None:
        self._workspace, self._question, self._tuned = workspace, question, tuned
        self._shown: set[str] = set()

    def note_shown(self, text: str) -> None:
        """Call with each message of the conversation: what an `edit` replaces depends on what the model has seen."""
        self._shown.update(line.strip() for line in text.split("\n"))

    def steps(self, reply: Reply) -> list[Step]:
        """One step or more, in order. One that cannot be read is a `ProtocolError`, and comes last."""
        try:
            if self._tuned:
                return [protocol.parse(restore(reply.text), cut_off=reply.cut_off)]
            return _until_end(self._steps(reply))
        except ProtocolError as error:
            return [error]

    def action(self, step: Step) -> Action:
        """The action for a step, given the files as they are now."""
        if isinstance(step, ProtocolError):
            raise step
        if not isinstance(step, Action) and not step.path:
            step = step._replace(path=self._only_file(step))
            if isinstance(step, Code):
                step = step._replace(text=definitions.without_examples(step.text, self._text(step.path)))
        match step:
            case Code(path, code):
                if (whole := definitions.merged(path, self._text(path), code, self._shown)) is not None:
                    return self._patch(path, whole)
                step = Write(path, code)
            case Insert(path, after, added) if text := self._text(path):
                lines = text.split("\n")
                if after > len(lines_of(text)):
                    raise Mistake(f"{path} has lines 1-{len(lines_of(text))}. Use patch with Find and Replace")
                return self._patch(path, "\n".join([*lines[:after], added.removesuffix("\n"), *lines[after:]]))
            case Insert(path, _, added):
                step = Write(path, added)
            case Replace(path, "", new) if self._text(path).strip():
                step = Append(path, new)
            case Replace(path, old, new, everywhere=True) if old and old in (text := self._text(path)):
                return self._patch(path, text.replace(old, new))
        action = step if isinstance(step, Action) else plain_action(step)
        return self._edit(action) if action.name == "edit" and not (self._tuned or self._question) else action

    def _steps(self, reply: Reply) -> list[Step]:
        lines = protocol.reply_lines(restore(reply.text), cut_off=reply.cut_off)
        found = list(passages.passages(lines, with_edits=not self._question))
        # With no end, there is no telling a change after prose from one that was only being considered.
        if reply.cut_off:
            whole = [part for part in found if part.end < len(lines)] if _opens(lines, found) else []
            steps: list[Step] = [step for part in whole for step in part.steps if not isinstance(step, Code)]
            error = ProtocolError(_REPEATS if _RUN_OF_ONE.search(reply.text[-200:]) else CUT_OFF)
            return steps if steps and whole == found else [*steps, error]
        if not lines and not reply.tool_calls:
            found = _ending(protocol.reply_lines(restore(reply.reasoning)))
        steps = self._with_code([step for part in found for step in part.steps], alone=not reply.tool_calls)
        for call in reply.tool_calls:
            try:
                steps += passages.call_steps(call.name, restore(call.function.arguments))
            except ProtocolError as error:
                return [*steps, error]
        if steps:
            return steps
        prose = "\n".join(lines).strip()
        if self._question and prose and not prose.lstrip("*# ").lower().startswith("action"):
            return [Action("done", {"Summary": prose})]
        raise protocol.no_action(lines)

    def _with_code(self, steps: list[Step], *, alone: bool) -> list[Step]:
        """A block of code is a change if it is headed by its file, or redefines something and no other step acts."""
        # A model may first quote the faulty code, even as an edit, and then give its fix.
        if any(isinstance(step, Code) for step in steps):
            steps = [step for step in steps if not self._only_quotes(step)]
        alone &= all(isinstance(step, Code) or _name(step) == "done" for step in steps)
        kept: list[Step] = []
        for step in steps:
            if not isinstance(step, Code):
                kept.append(step)
            elif step.path and not self._homes(step):
                if not self._text(step.path) or (alone and not self._is_quote(*step)):
                    kept.append(Write(*step))
            elif (alone or step.path) and any(not self._is_quote(path, step.text) for path in self._homes(step)):
                kept.append(step)
        return kept

    def _homes(self, code: Code) -> list[str]:
        """The files that a block may be a part of: those that define its names where the model has seen them."""
        names = definitions.names_sent(code.text)
        homes: dict[str, bool] = {}
        for path in filter(is_python, [code.path] if code.path else self._workspace.seen):
            lines = lines_of(text := self._text(path))
            spans = [lines[item.first - 1 : item.last] for item in symbols.symbols(text) if item.name in names]
            if spans and (code.path or any(span[0].strip() in self._shown for span in spans)):
                homes[path] = any(not definitions.unseen(span, self._shown) for span in spans)
        return [path for path, whole in homes.items() if whole] or list(homes)

    def _only_quotes(self, step: Step) -> bool:
        fields = step.fields if isinstance(step, Action) and step.name == "edit" else {}
        return bool(fields.get("Content")) and self._is_quote(fields["Path"], fields["Content"])

    def _is_quote(self, path: str, code: str) -> bool:
        """Whether the file has these lines already, margins aside."""
        text = self._text(path)
        quote, whole = (_trimmed(part) for part in (definitions.without_examples(code, text), text))
        return quote in whole

    def _only_file(self, step: Code | Write | Append | Replace | Insert) -> str:
        """The file for a change that names none."""
        paths = self._homes(step) if isinstance(step, Code) else []
        if isinstance(step, Replace) and step.old.strip():
            paths = [path for path in self._workspace.seen if step.old.strip() in self._text(path)]
        if len(paths) != 1:
            raise ProtocolError('It is not clear which file that is for. Send "Action: patch" with a Path')
        return paths[0]

    def _edit(self, action: Action) -> Action:
        """An `edit` cannot mean to drop what the model has never seen."""
        path, code = action.fields["Path"], action.fields["Content"]
        lines = lines_of(text := self._text(path))
        lost = definitions.unseen(lines, self._shown | {line.strip() for line in code.split("\n")})
        if lost and is_python(path) and (new := definitions.merged(path, text, code, self._shown)) is not None:
            return self._patch(path, new)
        heading = re.compile(rf"{re.escape(self._workspace.relative(path))}:\d+-\d+")
        if lost and any(map(heading.match, self._shown)):
            if is_python(path) and (error := syntax_error(path, textwrap.dedent(code))):
                raise Mistake(f"That code does not parse: {error}. Correct it, or use patch with Find and Replace")
            raise Mistake(
                f"You have seen only part of {path}, and edit replaces all of it. "
                "Use patch with Find and Replace or with Append, or read the rest first"
            )
        return action

    def _patch(self, path: str, new: str) -> Action:
        find, replace = patching.difference(path, self._workspace.reread(path), new)
        return Action("patch", {"Path": path, "Find": find, "Replace": replace})

    def _text(self, path: str) -> str:
        """Nothing for a file that cannot be read: the action itself will say why."""
        with suppress(Refused):
            if self._workspace.is_file(self._workspace.relative(path)):
                return self._workspace.read(path, glance=True)
        return ""


def as_sent(reply: Reply) -> str:
    """A reply's words and calls without its reasoning, to stand in the conversation when it cannot be used."""
    calls = [f"{call.name} {call.function.arguments}" for call in reply.tool_calls]
    return "\n".join(filter(None, [without_reasoning(reply.text), *calls]))


def has_failed(action: Action | None, result: str) -> bool:
    """Whether an action that was carried out went wrong, so that the steps after it must not run."""
    return action is not None and action.name == "run" and not result.startswith("Exit 0")


def skipped(steps: list[Step]) -> str:
    """What to tell the model of the steps after one that failed."""
    known = [step for step in steps if not isinstance(step, ProtocolError)]
    paths = [step.fields.get("Path", "") if isinstance(step, Action) else step.path for step in known]
    names = [f"{_name(step) or 'a change to'} {path}".strip() for step, path in zip(known, paths, strict=True)]
    return f"\nSo the rest of your reply was not carried out: {', '.join(names)}" if names else ""


def _name(step: Step) -> str:
    return step.name if isinstance(step, Action) else ""


def _until_end(steps: list[Step]) -> list[Step]:
    """An `ask` waits for its answer. A `done` after nothing but look-ups was written without their results."""
    for index, step in enumerate(steps):
        if _name(step) == "ask":
            return steps[: index + 1]
        if _name(step) == "done":
            if index and all(_name(earlier) in _LOOK_UPS for earlier in steps[:index]):
                return steps[:index]
            # Whatever follows it is still part of the work, and must not be lost.
            later = [other for other in steps[index + 1 :] if _name(other) != "done" and other not in steps[:index]]
            return [*steps[:index], *later, step]
    return steps


def _trimmed(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.split("\n") if line.strip()) + "\n"


def _is_blank(lines: list[str]) -> bool:
    return all(not line.strip() or FENCE.match(line) for line in lines)


def _opens(lines: list[str], found: list[Passage]) -> bool:
    return bool(found) and _is_blank(lines[: found[0].start])


def _ending(reasoning: list[str]) -> list[Passage]:
    """The actions that reasoning ends with. A server files the whole reply there if the model never closes it."""
    ending: list[Passage] = []
    end = len(reasoning)
    for part in reversed(list(passages.passages(reasoning, with_edits=False))):
        if not _is_blank(reasoning[part.end : end]):
            break
        ending.insert(0, part)
        end = part.start
    return ending
