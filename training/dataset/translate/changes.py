"""The steps that change a project, from replacements, whole files and each agent's form of patch."""

import re
from collections.abc import Iterator

from python_vibe.formats import results
from python_vibe.formats.protocol import Action
from python_vibe.project.rules import syntax_error
from python_vibe.safety import guard
from training.dataset.translate.lookups import step
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import UNKNOWN_SHAPE, NoTranslation, Scene, Step

PATCH_START = "*** Begin Patch"
_UNSEEN = "changes lines that the log does not show"
_REFUSED = "a write that the runner would refuse"
_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_SEARCH = re.compile(r"^[<-]{5,9} SEARCH>?\n(?::(?:start|end)_line: ?\d+\n)*(?:-------\n)?", re.MULTILINE)
_DIVIDER = re.compile(r"^={5,9}\n", re.MULTILINE)
_REPLACE = re.compile(r"^[>+]{5,9} REPLACE", re.MULTILINE)


def write(scene: Scene, path: str, content: str, output: Output) -> Step:
    if not output.failed and syntax_error(path, content):
        raise NoTranslation(_REFUSED)
    return _change(scene, "edit", path, output, Content=content.removesuffix("\n"))


def append(scene: Scene, path: str, text: str, output: Output) -> Step:
    return _change(scene, "patch", path, output, Append=text.removesuffix("\n"))


def replace(scene: Scene, path: str, old: str, new: str, output: Output) -> Step:
    """In every agent, nothing to find means a new file."""
    if not old:
        return write(scene, path, new, output)
    if old.endswith("\n") and new.endswith("\n"):
        old, new = old[:-1], new[:-1]
    return _change(scene, "patch", path, output, Find=old, Replace=new)


def replace_everywhere(scene: Scene, path: str, old: str, new: str, output: Output) -> list[Step]:
    """A patch changes one place, so this takes one for each line that the session has seen with `old` in it."""
    lines = list(scene.seen.get(scene.target(path), {}).values())
    holders = [line for line in lines if old in line]
    text = "\n".join(lines)
    if text.count(old) == 1:
        return [replace(scene, path, old, new, output)]
    if (
        not holders
        or any(text.count(line) > 1 for line in holders[: results.MAX_ITEMS])
        or holders[results.MAX_ITEMS :]
    ):
        raise NoTranslation(_UNSEEN)
    return [replace(scene, path, line, line.replace(old, new), output) for line in holders]


def replace_lines(scene: Scene, path: str, first: int, last: int, new: str, output: Output) -> Step:
    seen = scene.seen.get(scene.target(path), {})
    if seen == {1: ""}:
        return write(scene, path, new, output)
    if first > last or not all(number in seen for number in range(first, last + 1)):
        raise NoTranslation(_UNSEEN)
    return replace(scene, path, "\n".join(seen[number] for number in range(first, last + 1)), new, output)


def insert(scene: Scene, path: str, line: object, new: str, output: Output) -> Step:
    """Add text after a line, as a patch that repeats the line."""
    seen = scene.seen.get(scene.target(path), {})
    if seen == {1: ""}:
        return write(scene, path, new, output)
    if not isinstance(line, int) or line not in seen or list(seen.values()).count(seen[line]) > 1:
        raise NoTranslation(_UNSEEN)
    return replace(scene, path, seen[line], seen[line] + "\n" + new.removesuffix("\n"), output)


def search_replace(scene: Scene, path: str, diff: str, output: Output) -> list[Step]:
    """The SEARCH and REPLACE blocks of aider, Cline and Roo."""
    steps = []
    for block in _SEARCH.split(diff)[1:]:
        old, *new = _DIVIDER.split(_REPLACE.split(block)[0])
        if len(new) != 1:
            raise NoTranslation(UNKNOWN_SHAPE)
        steps.append(replace(scene, path, old, new[0], output))
    if not steps:
        raise NoTranslation(UNKNOWN_SHAPE)
    return once_if_failed(steps)


def apply_patch(scene: Scene, patch: str, output: Output) -> list[Step]:
    """Codex's patch format: one step for each new file and each hunk."""
    _, *sections = _SECTION.split(patch.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    steps = []
    for verb, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        lines = body.removesuffix("\n").split("\n")
        if verb == "Delete" or body.startswith("*** Move to:"):
            raise NoTranslation("deletes or moves a file")
        if verb == "Add":
            steps.append(write(scene, path.strip(), "".join(line[1:] + "\n" for line in lines), output))
            continue
        for old, new in _hunks(lines):
            steps.append(replace(scene, path.strip(), old, new, output) if old else append(scene, path, new, output))
    if not steps:
        raise NoTranslation(UNKNOWN_SHAPE)
    return once_if_failed(steps)


def _hunks(lines: list[str]) -> Iterator[tuple[str, str]]:
    old: list[str] = []
    new: list[str] = []
    for line in [*lines, "@@"]:
        if line.startswith(("@@", "*** End of File")):
            if old != new:
                yield "".join(old), "".join(new)
            old, new = [], []
            continue
        if not line.startswith("+"):
            old.append(line[1:] + "\n")
        if not line.startswith("-"):
            new.append(line[1:] + "\n")


def once_if_failed(steps: list[Step]) -> list[Step]:
    """None of a failed call's changes was made, and one error says so."""
    return steps[:1] if steps[0].failed else steps


def _change(scene: Scene, name: str, path: str, output: Output, **code: str) -> Step:
    path = scene.target(path, failed=output.failed)
    code = {label: text.replace("\r\n", "\n") for label, text in code.items()}
    *_, new = code.values()
    old = code.get("Find")
    if not output.failed:
        if old == new or (old is not None and not old.strip()) or _is_blocked(path, old, new):
            raise NoTranslation(_REFUSED)
        _note_change(scene, path, old, new if name == "edit" or old else None)
    return step(Action(name, {"Path": path, **code}), output, scene, results.written(path))


def _is_blocked(path: str, old: str | None, new: str) -> bool:
    deletes = old is not None and not new.strip()
    return not deletes and bool(guard.check(new, before=old or "", path=path))


def _note_change(scene: Scene, path: str, old: str | None, new: str | None) -> None:
    """Keep what is known of the file true."""
    seen = scene.seen.pop(path, {})
    if new is not None and old is None:
        scene.seen[path] = dict(enumerate(new.split("\n"), 1))
    elif new is not None and old and seen and max(seen) == len(seen):
        text = "\n".join(seen[number] for number in sorted(seen))
        scene.seen[path] = dict(enumerate(text.replace(old, new, 1).split("\n"), 1)) if old in text else {}
