"""One shell pipeline as steps: `cat`, `sed -n`, `rg`, `ls`, `find`, here-documents, pytest and the like."""

import posixpath
import re
import shlex
from collections.abc import Callable

from python_vibe.formats import results
from python_vibe.formats.edits import NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.safety import allowlist
from training.dataset.translate import changes, lookups
from training.dataset.translate.outputs import Output, View, uncut, unnumbered
from training.dataset.translate.scene import Scene, Step, is_absolute
from training.dataset.translate.shell import Pipeline, options

UNKNOWN_FORM = "options or filters that no action has"
_GREP_VALUED = "-e -A -B -C -m -g -t -T --regexp --glob --type --include --exclude --exclude-dir --context --max-count"
_GREP_OTHER = "-v -c -L -q -f -U --invert-match --count --files-without-match --multiline"
_FIND_VALUED = ("-name", "-iname", "-type", "-maxdepth", "-mindepth")
_RANGE = re.compile(r"(\d{1,9})(?:,(\d{1,9}|\$))?p")
_LITERAL_SWAP = re.compile(r"s([/|#])((?:(?!\1)[^\\*[^$\n]|\\[./*[$])++)\1((?:(?!\1)[^\\&\n]|\\[./&])*+)\1g?")
_WENT_WRONG = re.compile(r"^(?:Traceback \(most recent call last\):|FAILED |(?:=+ )?\d+ failed\b)", re.MULTILINE)
_LAUNCHERS = (["uv", "run"], ["poetry", "run"], ["pipenv", "run"], ["pdm", "run"], ["hatch", "run"])


def translate(scene: Scene, pipeline: Pipeline, output: Output) -> list[Step]:
    program, *words = pipeline.commands[0]
    if program == "apply_patch":
        return changes.apply_patch(scene, pipeline.stdin or "".join(words), output)
    if pipeline.redirect or program == "tee":
        return [_write(scene, pipeline, output)]
    if program == "sed" and any(word.startswith("-i") for word in words) and not pipeline.commands[1:]:
        return _swap(scene, words, output)
    if pipeline.stdin is not None:
        raise NoTranslation("a script on standard input")
    if program in ("cat", "nl", "sed", "head", "tail"):
        return _read(scene, pipeline, output)
    for command in pipeline.commands[1:]:
        if command[0] not in ("sort", "uniq", "tail", "cat") and _window(command)[2]:
            raise NoTranslation(UNKNOWN_FORM)
    return _PROGRAMS.get(program, _run)(scene, [program, *words], output)


def most_lines(pipeline: Pipeline) -> int | None:
    """The number of lines that a plain `sed -n` or `head` asks for."""
    try:
        first, last, _ = _window(pipeline.commands[-1])
    except NoTranslation:
        return None
    return last - first + 1 if last else None


def _window(command: list[str]) -> tuple[int, int | None, list[str]]:
    """The first and last line that a command passes on, and the files that it names."""
    program, *words = (re.sub(r"^-(\d+)$", r"-n\1", word) for word in command)
    given, files = options(words, "-n" if program in ("head", "tail") else "-b -w -e")
    amount = given.get("-n", ["10"])[0]
    if program == "nl" or (program == "cat" and given.keys() <= {"-n"}):
        return 1, None, files
    if program == "head" and given.keys() <= {"-n"} and re.fullmatch(r"\d{1,9}", amount):
        return 1, int(amount), files
    if program == "tail" and re.fullmatch(r"\+\d{1,9}", amount):
        return int(amount), None, files
    script, *files = [*given.get("-e", []), *files] or [""]
    if program == "sed" and "-n" in given and (span := _RANGE.fullmatch(script)):
        return int(span[1]), None if span[2] == "$" else int(span[2] or span[1]), files
    raise NoTranslation(UNKNOWN_FORM)


def _read(scene: Scene, pipeline: Pipeline, output: Output) -> list[Step]:
    windows = [_window(command) for command in pipeline.commands]
    files = [file for _, _, named in windows for file in named]
    if len(files) != 1 or "*" in files[0]:
        raise NoTranslation("several files in one output")
    first = 1 + sum(start - 1 for start, _, _ in windows)
    lines = uncut(output.text).removesuffix("\n").split("\n") if output.text else []
    if any(command[0] == "nl" or (command[0] == "cat" and "-n" in command) for command in pipeline.commands):
        lines = numbered[1] if (numbered := unnumbered(lines)) else [line.partition("\t")[2] for line in lines]
    asked = most_lines(pipeline)
    to_end = all(last is None for _, last, _ in windows) or (len(lines) < (asked or 0) and not output.failed)
    to_end &= uncut(output.text or "") == output.text
    if first > 1 and output.text == "" and not output.failed:
        output = Output(f"{files[0]} has fewer than {first} lines", failed=True)
    shown = View(first, lines, first + len(lines) - 1 if to_end else None)
    return lookups.read(scene, files[0], output, shown, whole=first == 1 and to_end)


def _write(scene: Scene, pipeline: Pipeline, output: Output) -> Step:
    program, *words = pipeline.commands[0]
    redirect, text = pipeline.redirect, None
    if program == "tee" and words and (redirect is None or redirect[1] == "/dev/null"):
        redirect, text = (">>" if "-a" in words else ">", words[-1]), pipeline.stdin
    elif program == "cat" and not words:
        text = pipeline.stdin
    elif program == "echo" and words and not words[0].startswith("-") and "\\" not in "".join(words):
        text = " ".join(words)
    elif program == "printf" and words[:1] in (["%s"], ["%s\\n"]):
        text = ("" if words[0] == "%s" else "\n").join(words[1:])
    elif program == "printf" and len(words) == 1 and not re.search(r"%|\\[^nt]", words[0]):
        text = words[0].replace("\\n", "\n").replace("\\t", "\t")
    if text is None or redirect is None or pipeline.commands[1:]:
        raise NoTranslation(UNKNOWN_FORM)
    return (changes.append if redirect[0] == ">>" else changes.write)(scene, redirect[1], text, output)


def _swap(scene: Scene, words: list[str], output: Output) -> list[Step]:
    """`sed -i s/old/new/`, where `old` is plain text."""
    operands = [word for word in words if word and word != "-e" and not word.startswith("-i")]
    if len(operands) != 2 or not (swap := _LITERAL_SWAP.fullmatch(operands[0])):
        raise NoTranslation(UNKNOWN_FORM)
    old, new = swap[2].replace("\\", ""), swap[3].replace("\\", "")
    return changes.replace_everywhere(scene, operands[1], old, new, output)


def _grep(scene: Scene, command: list[str], output: Output) -> list[Step]:
    program, *words = command
    given, operands = options(words, _GREP_VALUED)
    if "--files" in given:
        return _files(scene, operands, [*given.get("-g", []), *given.get("--glob", [])], output)
    patterns = [*given.get("-e", []), *given.get("--regexp", [])]
    if not patterns:
        patterns, operands = operands[:1], operands[1:]
    if not patterns or given.keys() & _GREP_OTHER.split():
        raise NoTranslation(UNKNOWN_FORM)
    if given.keys() & {"-F", "--fixed-strings"} or program == "fgrep":
        patterns = [re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", pattern) for pattern in patterns]
    elif program == "grep" and not given.keys() & {"-E", "-P", "--extended-regexp"}:
        patterns = list(map(_from_basic, patterns))
    query = "|".join(patterns)
    query = rf"\b(?:{query})\b" if "-w" in given else query
    query = f"(?i){query}" if given.keys() & {"-i", "--ignore-case"} else query
    folders = [posixpath.dirname(path.partition("*")[0]) or "." if "*" in path else path for path in operands]
    return lookups.grep(scene, query, list(dict.fromkeys(folders)), output)


def _from_basic(pattern: str) -> str:
    """In grep's basic syntax a backslash turns these signs on, not off."""
    flipped = {sign: f"\\{sign}" for sign in "|(){}+?"}
    flipped |= {escaped: sign for sign, escaped in flipped.items()} | {"\\<": "\\b", "\\>": "\\b"}
    return re.sub(r"\\?.", lambda match: flipped.get(match[0], match[0]), pattern)


def _git(scene: Scene, command: list[str], output: Output) -> list[Step]:
    if command[1:2] == ["ls-files"] and not any(word.startswith("-") for word in command):
        patterns = [word for word in command[2:] if "*" in word]
        return _files(scene, [word for word in command[2:] if "*" not in word], patterns, output)
    return _grep(scene, command[1:], output) if command[1:2] == ["grep"] else _run(scene, command, output)


def _files(scene: Scene, folders: list[str], patterns: list[str], output: Output) -> list[Step]:
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    return lookups.globs(scene, folders or ["."], wanted, output)


def _find(scene: Scene, command: list[str], output: Output) -> list[Step]:
    folders: list[str] = []
    tests: dict[str, list[str]] = {}
    words = iter(command[1:])
    for word in words:
        if word in _FIND_VALUED or word == "-path":
            tests.setdefault(word, []).append(next(words, ""))
        elif not tests and not word.startswith(("-", "(", "!")):
            folders.append(word)
        elif word in ("-not", "!"):
            next(words, ""), next(words, "")
        elif word not in ("-o", "(", ")", "-print"):
            raise NoTranslation(UNKNOWN_FORM)
    if "-path" in tests:
        raise NoTranslation(UNKNOWN_FORM)
    names = [*tests.get("-name", []), *tests.get("-iname", [])]
    return _files(scene, folders, names, output)


def _ls(scene: Scene, command: list[str], output: Output) -> list[Step]:
    given, paths = options(command[1:], "")
    if "-R" in given or len(paths) > 1:
        raise NoTranslation(UNKNOWN_FORM)
    return [lookups.list_folder(scene, (paths or ["."])[0], output)]


def _run(scene: Scene, command: list[str], output: Output) -> list[Step]:
    argv = command[2:] if command[:2] in _LAUNCHERS else command
    argv = argv[2:] if argv[:1] == ["timeout"] else argv
    if not argv:
        raise NoTranslation(UNKNOWN_FORM)
    program = re.sub(r"^python[\d.]*$", "python", posixpath.basename(argv[0]) if "/bin/" in argv[0] else argv[0])
    argv = [*(["python", "-m", program] if program == "pytest" else [program]), *argv[1:]]
    if allowlist.refusal(argv):
        raise NoTranslation("a command that the runner does not allow")
    argv = _from_root(scene, argv)
    return [ran(scene, shlex.join(argv), output)]


def _from_root(scene: Scene, argv: list[str]) -> list[str]:
    """The runner runs everything in the root, so paths that were given from another folder must move."""
    paths = [word for word in argv[1:] if re.fullmatch(r"(?!-)\S*(?:[/\\]\S*|\.py(?:::\S+)?)|\.", word)]
    moved = [scene.relative(word) if word in paths else word for word in argv]
    if (folder := scene.relative(".")) == ".":
        return [new if is_absolute(old) else old for old, new in zip(argv, moved, strict=True)]
    if not paths and "pytest" not in argv:
        raise NoTranslation("a command that depends on its folder")
    return moved if paths else [*argv, folder]


def ran(scene: Scene, command: str, output: Output) -> Step:
    action = Action("run", {"Argv": command})
    if output.text is None or (output.failed and output.status is None):
        return lookups.step(action, output, scene, "")
    # Some logs hold no status, and a pipe into `tail` hides it.
    status = output.status or int(bool(_WENT_WRONG.search(output.text)))
    return Step(action, results.exited(status, scene.shorten(output.text)), output.failed or bool(status))


_PROGRAMS: dict[str, Callable[[Scene, list[str], Output], list[Step]]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), _grep),
    "git": _git,
    "find": _find,
    "ls": _ls,
}
