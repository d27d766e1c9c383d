"""The steps that change a project, from replacements, whole files and each agent's form of patch."""

from python_vibe.formats import results
from python_vibe.formats.edits import Append, Edit, Insert, NoTranslation, Replace, Write, plain_action, read_edits
from python_vibe.formats.protocol import Action
from python_vibe.project.rules import serves_tests, syntax_error
from python_vibe.safety import guard
from training.dataset.translate.lookups import step
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import Scene, Step

_UNSEEN = "changes lines that the log does not show"
_REFUSED = "a write that the runner would refuse"


def edit_steps(scene: Scene, edits: list[Edit], output: Output) -> list[Step]:
    """If the call failed, none of its changes was made, and one error says so."""
    steps = []
    for edit in edits:
        match edit:
            case Write(path, text):
                steps.append(write(scene, path, text, output))
            case Append(path, text):
                steps.append(append(scene, path, text, output))
            case Insert(path, line, text):
                steps.append(insert(scene, path, line, text, output))
            case Replace(path, old, new, everywhere=True):
                steps += replace_everywhere(scene, path, old, new, output)
            case Replace(path, old, new):
                steps.append(replace(scene, path, old, new, output))
    return steps[:1] if steps[0].failed else steps


def apply_patch(scene: Scene, patch: str, output: Output) -> list[Step]:
    return edit_steps(scene, read_edits(patch), output)


def write(scene: Scene, path: str, content: str, output: Output) -> Step:
    if not output.failed and syntax_error(path, content):
        raise NoTranslation(_REFUSED)
    return _change(scene, Write(path, content), output)


def append(scene: Scene, path: str, text: str, output: Output) -> Step:
    return _change(scene, Append(path, text), output)


def replace(scene: Scene, path: str, old: str, new: str, output: Output) -> Step:
    """In every agent, nothing to find means a new file."""
    if not old:
        return write(scene, path, new, output)
    return _change(scene, Replace(path, old, new), output)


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


def _change(scene: Scene, edit: Write | Append | Replace, output: Output) -> Step:
    path, action = scene.target(edit.path, failed=output.failed), plain_action(edit)
    name = action.name
    code = {label: text.replace("\r\n", "\n") for label, text in action.fields.items() if label != "Path"}
    *_, new = code.values()
    old = code.get("Find")
    if not output.failed:
        if old == new or (old is not None and not old.strip()) or _is_blocked(path, old, new):
            raise NoTranslation(_REFUSED)
        _note_change(scene, path, old, new if name == "edit" or old else None)
    return step(Action(name, {"Path": path, **code}), output, scene, results.written(path))


def _is_blocked(path: str, old: str | None, new: str) -> bool:
    deletes = old is not None and not new.strip()
    return not deletes and bool(guard.check(new, before=old or "", path=path, in_tests=serves_tests(path)))


def _note_change(scene: Scene, path: str, old: str | None, new: str | None) -> None:
    """Keep what is known of the file true."""
    seen = scene.seen.pop(path, {})
    if new is not None and old is None:
        scene.seen[path] = dict(enumerate(new.split("\n"), 1))
    elif new is not None and old and seen and max(seen) == len(seen):
        text = "\n".join(seen[number] for number in sorted(seen))
        scene.seen[path] = dict(enumerate(text.replace(old, new, 1).split("\n"), 1)) if old in text else {}
