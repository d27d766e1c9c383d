"""The steps that change a project, from replacements, whole files and each agent's form of patch."""

from python_vibe.formats import results
from python_vibe.formats.edits import Append, Edit, Insert, NoTranslation, Replace, Write, plain_action, read_edits
from python_vibe.formats.protocol import Action
from python_vibe.project.rules import serves_tests, syntax_error
from python_vibe.safety import guard
from training.dataset.translate import lookups
from training.dataset.translate.commands import REVERTED, note_replaced_text
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import FAILED, Scene, Step

_UNSEEN = "changes lines that the log does not show"
_REFUSED = "a write that the runner would refuse"
# How many writes back a patch is looked for that a new one undoes.
_RECENT = 50


def edit_steps(scene: Scene, edits: list[Edit], output: Output) -> list[Step]:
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
    return steps


def apply_patch(scene: Scene, patch: str, output: Output) -> list[Step]:
    return edit_steps(scene, read_edits(patch), output)


def write(scene: Scene, path: str, content: str, output: Output) -> Step:
    return _change(scene, Write(path, content), output)


def append(scene: Scene, path: str, text: str, output: Output) -> Step:
    return _change(scene, Append(path, text), output)


def replace(scene: Scene, path: str, old: str, new: str, output: Output) -> Step:
    """In every agent, nothing to find means a new file."""
    return _change(scene, Replace(path, old, new) if old else Write(path, new), output)


def replace_everywhere(scene: Scene, path: str, old: str, new: str, output: Output) -> list[Step]:
    """A patch changes one place, so this takes one for each line that the session has seen with `old` in it."""
    _require_success(output)
    lines = list(scene.known.of(scene.target(path)).values())
    holders = [line for line in lines if old in line]
    text = "\n".join(lines)
    if text.count(old) == 1:
        return [replace(scene, path, old, new, output)]
    if not 0 < len(holders) <= results.MAX_ITEMS or any(text.count(line) > 1 for line in holders):
        scene.known.forget(scene.target(path))
        raise NoTranslation(_UNSEEN)
    return [replace(scene, path, line, line.replace(old, new), output) for line in holders]


def replace_lines(scene: Scene, path: str, first: int, last: int, new: str, output: Output) -> Step:
    seen = scene.known.of(scene.target(path))
    if seen == {1: ""}:
        return write(scene, path, new, output)
    if first > last or not all(number in seen for number in range(first, last + 1)):
        raise NoTranslation(_UNSEEN)
    return replace(scene, path, "\n".join(seen[number] for number in range(first, last + 1)), new, output)


def insert(scene: Scene, path: str, line: object, new: str, output: Output) -> Step:
    """Add text after a line, as a patch that repeats the line."""
    seen = scene.known.of(scene.target(path))
    if seen == {1: ""}:
        return write(scene, path, new, output)
    if not isinstance(line, int) or line not in seen or list(seen.values()).count(seen[line]) > 1:
        raise NoTranslation(_UNSEEN)
    return replace(scene, path, seen[line], seen[line] + "\n" + new.removesuffix("\n"), output)


def _require_success(output: Output) -> None:
    output.require()
    if output.failed:
        raise NoTranslation(FAILED)


def _change(scene: Scene, edit: Write | Append | Replace, output: Output) -> Step:
    _require_success(output)
    path, action = scene.target(edit.path), plain_action(edit)
    code = {label: text.replace("\r\n", "\n") for label, text in action.fields.items() if label != "Path"}
    *_, new = code.values()
    old = code.get("Find")
    step = Step(Action(action.name, {"Path": path, **code}), results.written(path), changes=(path,))
    if old is not None:
        quote = scene.known.find(path, old)
        step.quotes, step.read_again = old, lookups.read_around(scene, path, quote)
        scene.known.replace(path, quote, old, new)
        _mark_if_undoing(scene, step)
    elif action.name == "patch":
        scene.known.append(path, new)
    else:
        scene.known.add(path, 1, new.split("\n"), new.count("\n") + 1)
        scene.written[path] = step
        if "/" not in path and path.endswith(".py"):
            note_replaced_text(scene, step, new)
        scene.unwritten.discard(path)
    if _is_refused(path, old, new) or (action.name == "edit" and syntax_error(path, new)):
        scene.unwritten.update([path] * (action.name == "edit"))
        raise NoTranslation(_REFUSED)
    return step


def _is_refused(path: str, old: str | None, new: str) -> bool:
    if old is not None and (old == new or not old.strip()):
        return True
    deletes = old is not None and not new.strip()
    return not deletes and bool(guard.check(new, before=old or "", path=path, in_tests=serves_tests(path)))


def _mark_if_undoing(scene: Scene, patch: Step) -> None:
    """Neither a patch that was taken back nor the one that takes it back is worth learning."""
    fields = patch.action.fields
    opposite = fields | {"Find": fields["Replace"], "Replace": fields["Find"]}
    for earlier in scene.uncommitted[-_RECENT:]:
        if earlier.action.fields == opposite and earlier.no_loss != REVERTED:
            earlier.no_loss = patch.no_loss = REVERTED
