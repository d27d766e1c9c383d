"""PowerShell's reads, searches and listings as actions. The runner's shell could run none of its commands."""

import re

from training.dataset.translate import lookups
from training.dataset.translate.outputs import Output, View, uncut
from training.dataset.translate.scene import Scene, Step

_WRAPPER = re.compile(
    r"""(?is)['"]?(?:[\w:\\ ./]*[\\/])?(?:powershell|pwsh)(?:\.exe)?['"]? (?:-\w+ )*?-c(?:ommand)? (.*)"""
)
_WORD = re.compile(r"""'[^']*'|"[^"$]*"|\||[^\s|'"]+""")
_SLICE = re.compile(r"\((.*)\)\[(\d{1,9})\.\.(\d{1,9})\]")
_SWITCHES = frozenset({"-raw", "-recurse", "-file", "-force", "-name", "-simplematch", "-casesensitive", "-allmatches"})
_ALIASES = {"gc": "get-content", "sls": "select-string", "gci": "get-childitem", "select": "select-object"}
_TABLE_ROW = re.compile(r"([d-])[a-z-]{4,5} +\S+ +[\d:]+(?: [AP]M)? +(?:\d+ )?(.+)")
Options = dict[str, str]


def unwrapped(script: str) -> str:
    """The command that `powershell -Command` is given, or else the script itself."""
    if not (found := _WRAPPER.fullmatch(script)):
        return script
    inner = found[1]
    return inner[1:-1].replace("'\"'\"'", "'") if inner[:1] in "'\"" and inner[:1] == inner[-1:] else inner


def lookup_steps(scene: Scene, script: str, output: Output) -> list[Step]:
    """No steps for anything but one pipeline that reads a file, searches or lists."""
    if not re.match(r"(?i)\(?(?:get-content|select-string|get-childitem|gc|sls|gci)\b", script):
        return []
    if part := _SLICE.fullmatch(script):
        script = f"{part[1]} | select -Skip {part[2]} -First {max(int(part[3]) - int(part[2]) + 1, 0)}"
    stages = _stages(script)
    if stages is None or output.status:
        return []
    given = {name: value for _, each in stages for name, value in each.items()}
    path = next((given[key] for key in ("-path", "-literalpath") if key in given), "")
    names = [name for name, _ in stages if name != "select-object"]
    if names == ["get-content"] and path and not given.keys() & {"-tail", "-last"} and not re.search("[*,]", path):
        return _read(scene, path, given, output.require())
    if names in (["select-string"], ["get-childitem", "select-string"]) and not given.keys() & {
        "-notmatch",
        "-context",
    }:
        query = re.escape(given.get("-pattern", "")) if "-simplematch" in given else given.get("-pattern", "")
        folder = re.sub(r"(?:^|[/\\])[^/\\]*\*.*", "", path) or "."
        return [lookups.grep(scene, "(?i)" * ("-casesensitive" not in given) + query, folder, output)]
    if names == ["get-childitem"]:
        return _list(scene, path or ".", given, output)
    return []


def _stages(script: str) -> list[tuple[str, Options]] | None:
    """Each command of a pipeline with its options, in which bare arguments have their names."""
    stages: list[tuple[str, Options]] = []
    words = iter(["|", *_WORD.findall(script)])
    for word in words:
        if word == "|":
            name = next(words, "").lower()
            stages.append((_ALIASES.get(name, name), {}))
            continue
        name, given = stages[-1]
        if word[0] not in "'\"" and re.search(r"[$;{(]", word):
            return None
        if word.startswith("-"):
            given[word.lower()] = "" if word.lower() in _SWITCHES else next(words, "").strip("'\"")
        elif name != "select-object":
            given["-pattern" if name == "select-string" and "-pattern" not in given else "-path"] = word.strip("'\"")
    return stages


def _read(scene: Scene, path: str, given: Options, text: str) -> list[Step]:
    skip, *most = given.get("-skip", "0"), *(given[key] for key in ("-first", "-totalcount", "-head") if key in given)
    if not all(re.fullmatch(r"\d{1,9}", number) for number in (skip, *most)) or "-index" in given:
        return []
    lines = uncut(text).removesuffix("\n").split("\n") if text else []
    whole = not int(skip) and not most and uncut(text) == text
    return lookups.read(scene, path, View(int(skip) + 1, lines, None), whole=whole)


def _list(scene: Scene, folder: str, given: Options, output: Output) -> list[Step]:
    paths, within = [], ""
    for line in filter(None, map(str.strip, output.require().split("\n"))):
        if line.startswith("Directory: "):
            within = line.removeprefix("Directory: ") + "/"
        elif row := _TABLE_ROW.fullmatch(line):
            paths += [within + row[2]] * (row[1] != "d" or "-recurse" not in given)
        elif not re.fullmatch(r"Mode .*|(?:Full)?Name|[- ]+", line):
            paths.append(line)
    listed = Output("\n".join(paths).replace("\\", "/"))
    if "-recurse" not in given:
        return [] if "-filter" in given else [lookups.list_folder(scene, folder, listed)]
    return [lookups.glob(scene, folder, given.get("-filter") or given.get("-include") or "*", listed)]
