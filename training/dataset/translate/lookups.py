"""The steps that look at a project: read, grep and glob."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from python_vibe.actions import MAX_QUERY
from python_vibe.formats import results
from python_vibe.formats.edits import UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.project.attach import fitting
from python_vibe.project.rules import is_private
from training.dataset.translate.outputs import Output, View, uncut
from training.dataset.translate.scene import Scene, Step, is_absolute

_NOTE = re.compile(
    r"Found \d+ .*|No (?:files|matches|results) .*|\(Results are truncated.*|\[Showing results .*|-{2,3}|total \d+"
    r"|Directory listing for .*:|Listed \d+ item.*|Directory .* is empty\.?|\(\d+ [\w-]*ignored\)|End of matches .*"
    r"|Here's the files and directories .*|\.{1,2}/?|(?:grep|rg|find|ls): .*|Binary file .* matches|"
)
_LONG_ENTRY = re.compile(r"([-dlbcps])[-rwxsStT]{9}\S* +(?:\S+ +){7}(.+?)(?: -> .*)?")
_HIT = re.compile(r"((?:[A-Za-z]:)?[^:\n]+):(\d{1,9}):(.*)")
_OWN_HIT = re.compile(r" *(?:L|Line )?(\d{1,9})(?::| \|)(.*)")
_HEADING = re.compile(r"File: (.+)|# (\S+)|(\S+):")


def step(action: Action, output: Output, scene: Scene, result: str) -> Step:
    """`result` stands only if the call worked."""
    if output.text is None:
        return Step(action, None)
    if output.failed:
        message = scene.shorten(output.text[: results.MAX_OUTPUT]).strip().removeprefix("Error: ")
        return Step(action, results.error(message.split("\n")[0][: 2 * results.MAX_LINE] or "it failed"), failed=True)
    return Step(action, result)


def read(scene: Scene, path: str, output: Output, shown: View, *, whole: bool) -> list[Step]:
    """As many reads as the runner would need to show these lines. Only a read of the `whole` file names none."""
    path = scene.target(path, failed=output.failed)
    if output.failed or not shown.lines:
        return [step(Action("read", {"Path": path}), output, scene, results.excerpt(path, 1, []))]
    scene.open_file = path
    scene.seen.setdefault(path, {}).update(enumerate(shown.lines, shown.first))
    total, last = shown.total or (len(shown.lines) if whole else None), shown.first + len(shown.lines) - 1
    steps, at = [], 0
    while page := fitting(shown.lines[at : at + results.MAX_EXCERPT], results.MAX_EXCERPT):
        span = {} if whole and not at else {"Lines": f"{shown.first + at}-{last}"}
        steps.append(Step(Action("read", {"Path": path, **span}), results.excerpt(path, shown.first + at, page, total)))
        at += len(page)
    return steps


def grep(scene: Scene, query: str, paths: Sequence[str], output: Output) -> list[Step]:
    """One step for each path, with the hits that lie under it."""
    targets = [scene.target(path) for path in paths or ["."]]
    if not 0 < len(query.strip()) <= MAX_QUERY:
        raise NoTranslation(UNKNOWN_SHAPE)
    hits = list(_hits(scene, uncut(output.text or ""), targets))
    steps = []
    for target in _fruitful(targets, [path for path, _ in hits]):
        action = Action("grep", {"Query": query} | ({} if target == "." else {"Path": target}))
        found = results.listing([text for path, text in hits if _under(path, target)])
        no_match = output.status == 1 and not output.text
        steps.append(Step(action, found, failed=True) if no_match else step(action, output, scene, found))
    return steps


def globs(scene: Scene, folders: Sequence[str], patterns: Sequence[str], output: Output) -> list[Step]:
    """For a tool that prints whole paths. A pattern with no slash matches at any depth, as in the runner."""
    bases = [scene.target(folder or ".") for folder in folders]
    placed = (_place(scene, line, bases[0] if len(bases) == 1 else ".") for line in _entries(output.text or ""))
    paths = sorted(path for path in placed if path not in bases)
    steps = []
    for base in _fruitful(bases, paths):
        each = [_pattern(scene, base, pattern) for pattern in patterns]
        action = Action("glob", {"Pattern": each[0] if len(each) == 1 else "{" + ",".join(each) + "}"})
        steps.append(step(action, output, scene, results.listing([path for path in paths if _under(path, base)])))
    return steps


def _pattern(scene: Scene, base: str, pattern: str) -> str:
    if is_absolute(pattern) or ".." in pattern or not pattern:
        return scene.target(pattern)
    return (
        pattern if base == "." else f"{base}/{pattern}" if "/" in pattern or pattern == "*" else f"{base}/**/{pattern}"
    )


def list_folder(scene: Scene, folder: str, output: Output) -> Step:
    """For a tool that prints the names in one folder."""
    base = scene.target(folder, failed=output.failed)
    names = [name for line in _entries(output.text or "") for name in _names(line)]
    if names == [folder] or "*" in folder:
        return globs(scene, [scene.root], [base], replace(output, text=output.text and "\n".join(names)))[0]
    paths = (_place(scene, name, base) if is_absolute(name) else posixpath.join(base, name) for name in names)
    found = results.listing(sorted(path.removeprefix("./") for path in paths if path and not is_private(path)))
    return step(Action("glob", {"Pattern": "*" if base == "." else f"{base}/*"}), output, scene, found)


def _entries(text: str) -> list[str]:
    return [line for line in map(str.strip, uncut(text).split("\n")) if not _NOTE.fullmatch(line)]


def _names(line: str) -> list[str]:
    if long := _LONG_ENTRY.fullmatch(line):
        return [] if long[2] in (".", "..") else [long[2].rstrip("/*") + "/" * (long[1] == "d")]
    if line.startswith("[DIR] "):
        return [line.removeprefix("[DIR] ") + "/"]
    return [name.rstrip("*@") for name in re.split(r"\s{2,}|\t", re.sub(r" \(\d+ bytes\)$", "", line))]


def _place(scene: Scene, path: str, base: str) -> str:
    """A path that a tool printed, from the root. Tools print from the current folder or from the one searched."""
    try:
        relative = scene.target(path)
    except NoTranslation:
        return ""
    return relative if is_absolute(path) or _under(relative, base) else posixpath.normpath(f"{base}/{path}")


def _fruitful(folders: list[str], found: list[str]) -> list[str]:
    """Those with a match, else the first. Of the rest nothing is known, since the output may have been cut."""
    return [folder for folder in folders if any(_under(path, folder) for path in found)] or folders[:1]


def _under(path: str, folder: str) -> bool:
    return bool(path) and (folder in (".", path) or path.startswith(folder + "/"))


def _hits(scene: Scene, text: str, targets: list[str]) -> Iterator[tuple[str, str]]:
    """Each hit's path and text. A tool that printed no line numbers gives hits without them."""
    base = targets[0] if len(targets) == 1 else "."
    file = base if posixpath.splitext(base)[1] else ""
    lines = [line for line in text.split("\n") if not _NOTE.fullmatch(line.strip())]
    numbered = False
    for line in lines:
        if file and (own := _OWN_HIT.fullmatch(line)):
            path, number, rest = file, own[1], own[2]
        elif hit := _HIT.fullmatch(line):
            path, number, rest = _place(scene, hit[1], base), hit[2], hit[3]
        else:
            if heading := _HEADING.fullmatch(line):
                file = _place(scene, heading[heading.lastindex or 1], base)
            continue
        numbered = True
        yield path, results.hits([results.Hit(path, int(number), rest)])
    for line in [] if numbered else lines:
        name, _, rest = line.partition(":") if not re.match(r"[A-Za-z]:[/\\]", line) else (line, "", "")
        path = _place(scene, name, base)
        if posixpath.splitext(base)[1] and scene.shorten(name) != base and not _under(scene.shorten(name), base):
            path, rest = base, line
        yield path, f"{path}: {rest.strip()[: results.MAX_LINE]}" if rest else path
