"""The steps that look at a project: read, grep and glob."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from python_vibe.actions import MAX_QUERY
from python_vibe.formats import results
from python_vibe.formats.edits import UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.project.attach import fitting
from python_vibe.project.rules import is_private
from training.dataset.translate.known_lines import Quote
from training.dataset.translate.outputs import Output, View, uncut
from training.dataset.translate.scene import Scene, Step, is_absolute

# A model that pages on through a long file only fills its context. What a patch needs is read when it is needed.
MAX_PAGES = 2
# The lines that are read again start and end at multiples of this, as those that a model guesses do.
_ROUND = 10
_NOTE = re.compile(
    r"Found \d+ .*|No (?:files|matches|results) .*|\(Results are truncated.*|\[Showing results .*|-{2,3}|total \d+"
    r"|Directory listing for .*:|Listed \d+ item.*|Directory .* is empty\.?|\(\d+ [\w-]*ignored\)|End of matches .*"
    r"|Here's the files and directories .*|\.{1,2}/?|(?:grep|rg|find|ls): .*|Binary file .* matches|"
)
_LONG_ENTRY = re.compile(r"([-dlbcps])[-rwxsStT]{9}\S* +(?:\S+ +){7}(.+?)(?: -> .*)?")
_HIT = re.compile(r"((?:[A-Za-z]:)?[^:\n]+):(\d{1,9}):(.*)")
_OWN_HIT = re.compile(r" *(?:L|Line )?(\d{1,9})(?::| \|)(.*)")
_NUMBERED = re.compile(r"^(?:([^\s:]+?\.\w+)[:-])?(\d{1,9})[:-](.*)", re.MULTILINE)
_HEADING = re.compile(r"File: (.+)|# (\S+)|(\S+):")


def read(scene: Scene, path: str, shown: View, *, whole: bool) -> list[Step]:
    """The reads that the runner would need to show these lines. Only a read of the `whole` file names none."""
    path = scene.target(path)
    if not shown.lines:
        if not whole:
            raise NoTranslation(UNKNOWN_SHAPE)
        return [Step(Action("read", {"Path": path}), results.excerpt(path, 1, []))]
    scene.open_file = path
    scene.known.add(path, shown.first, shown.lines, shown.total or (len(shown.lines) if whole else None))
    total, last = scene.known.totals.get(path), shown.first + len(shown.lines) - 1
    steps: list[Step] = []
    at = 0
    while len(steps) < MAX_PAGES and (page := fitting(shown.lines[at : at + results.MAX_EXCERPT], results.MAX_EXCERPT)):
        span = {} if whole and not at else {"Lines": f"{shown.first + at}-{last}"}
        steps.append(Step(Action("read", {"Path": path, **span}), results.excerpt(path, shown.first + at, page, total)))
        at += len(page)
    return steps


def read_around(scene: Scene, path: str, quote: Quote | None) -> Step | None:
    """A read of some known lines and their neighbours. None if one read cannot show them all."""
    if quote is None:
        return None
    start, known = quote.within
    rounded = (quote.first - 3) // _ROUND * _ROUND, (quote.last + 2 + _ROUND) // _ROUND * _ROUND
    for first, last in (rounded, (quote.first, quote.last)):
        first = max(first, start)
        lines = known[first - start : last - start + 1]
        if fitting(lines, results.MAX_EXCERPT) == lines:
            total = scene.known.totals.get(path)
            span = {} if len(lines) == total else {"Lines": f"{first}-{first + len(lines) - 1}"}
            return Step(Action("read", {"Path": path, **span}), results.excerpt(path, first, lines, total))
    return None


def grep(scene: Scene, query: str, path: str, output: Output) -> Step:
    """The runner's search always numbers its lines, so one that did not becomes the command that prints the same."""
    target, text = scene.target(path), uncut(output.require())
    if not 0 < len(query.strip()) <= MAX_QUERY:
        raise NoTranslation(UNKNOWN_SHAPE)
    lines = [line for line in text.split("\n") if not _NOTE.fullmatch(line.strip())]
    hits = [hit for hit in _hits(scene, lines, target) if _under(hit.path, target)]
    if hits or not lines:
        note_numbered_lines(scene, text, [target] if posixpath.splitext(target)[1] else [])
        return Step(Action("grep", {"Query": query} | ({} if target == "." else {"Path": target})), results.hits(hits))
    names_only = all(re.fullmatch(r"(?:[A-Za-z]:)?[^\s:]+", line) for line in lines)
    flags = "-rE" + "l" * names_only + "i" * query.startswith("(?i)") + "e" * query.startswith("-")
    command = shlex.join(["grep", flags, query.removeprefix("(?i)"), target])
    return Step(Action("run", {"Argv": command}), results.exited(0, scene.shorten("\n".join(lines))))


def note_numbered_lines(scene: Scene, text: str, files: list[str]) -> None:
    """Remember the lines that a search printed with their numbers. Those with no path are of its only file."""
    for path, number, line in _NUMBERED.findall(text):
        for file in scene.inside([path]) if path else files if len(files) == 1 else []:
            scene.known.add(file, int(number), [line])


def glob(scene: Scene, folder: str, pattern: str, output: Output) -> Step:
    """For a tool that prints whole paths. A pattern with no slash matches at any depth, as in the runner."""
    base = scene.target(folder or ".")
    placed = (_place(scene, line, base) for line in _entries(output.require()))
    paths = sorted(path for path in placed if path != base and _under(path, base))
    return Step(Action("glob", {"Pattern": _pattern(scene, base, pattern)}), results.listing(paths))


def _pattern(scene: Scene, base: str, pattern: str) -> str:
    if is_absolute(pattern) or ".." in pattern or not pattern:
        return scene.target(pattern)
    return (
        pattern if base == "." else f"{base}/{pattern}" if "/" in pattern or pattern == "*" else f"{base}/**/{pattern}"
    )


def list_folder(scene: Scene, folder: str, output: Output) -> Step:
    """For a tool that prints the names in one folder, as no action but `ls` does."""
    base = scene.target(folder)
    names = (posixpath.basename(name.rstrip("/")) for line in _entries(output.require()) for name in _names(line))
    shown = sorted(name for name in names if name and not name.startswith(".") and not is_private(name))
    command = "ls" if base == "." else shlex.join(["ls", base])
    return Step(Action("run", {"Argv": command}), results.exited(0, "\n".join(shown)))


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
    if is_absolute(path) or _under(relative, base):
        return relative
    return base if base.endswith(f"/{path}") else posixpath.normpath(f"{base}/{path}")


def _under(path: str, folder: str) -> bool:
    return bool(path) and (folder in (".", path) or path.startswith(folder + "/"))


def _hits(scene: Scene, lines: list[str], target: str) -> Iterator[results.Hit]:
    """The matching lines that have numbers, under a heading for each file or each with its path."""
    file = target if posixpath.splitext(target)[1] else ""
    for line in lines:
        if file and (own := _OWN_HIT.fullmatch(line)):
            yield results.Hit(file, int(own[1]), own[2])
        elif hit := _HIT.fullmatch(line):
            yield results.Hit(_place(scene, hit[1], target), int(hit[2]), hit[3])
        elif heading := _HEADING.fullmatch(line):
            file = _place(scene, heading[heading.lastindex or 1], target)
