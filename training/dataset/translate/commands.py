"""A shell line as a `run`, if the runner's sandbox could run it, with what it changes and whether it went wrong."""

import posixpath
import re

from python_vibe.actions import MAX_COMMAND
from python_vibe.formats import results
from python_vibe.formats.context import GAP
from python_vibe.formats.edits import NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.project.commands import names
from python_vibe.project.rules import is_private
from python_vibe.project.symbols import literal
from python_vibe.safety import allowlist
from training.dataset.translate.lookups import note_numbered_lines, read_around
from training.dataset.translate.outputs import Output, with_gaps
from training.dataset.translate.scene import FAILED, OUTSIDE, PRIVATE, Scene, Step, is_absolute
from training.dataset.translate.shell import bare, pipelines

REVERTED = "reverted later"
# Where a program's name may stand, in a line without its quotations.
_START = (
    r"(?:^|[;&|({`\n]|\b(?:do|then|else|if|until|while|xargs|time|env|exec)\b|!)[ \t]*+(?:\w+=\S*+ +)*+"
    r"(?:timeout \d+\w? +)?(?:\w+ run +(?:--\S+ +)*+)?(?:[\w.~/-]*/)?"
)
_GIT = r"git (?:-[Cc] \S+ |--no-pager )*+"
_READS_HISTORY = (
    r"(?:status|diff|log|show|blame|grep|ls-files|ls-tree|rev-parse|rev-list|cat-file|merge-base|describe|shortlog"
    r"|check-ignore|apply|(?:branch|tag)(?: -(?:[alrv]+|-show-current|-sort=\S+|-list|-contains \S+))*"
    r" *(?:$|[;&|)\n]|2>))(?![\w-])"
)
_CANNOT_RUN = {
    "needs the network or a service": r"(?:gh|glab|curl|wget|ssh|scp|rsync|az|aws|gcloud|kubectl|helm|terraform|tofu"
    r"|docker|docker-compose|podman|psql|mysql|redis-cli|ping|dig|nslookup|nc|claude|codex|gemini)(?![\w.=/-])",
    "changes git's history or branches": rf"{_GIT}(?!{_READS_HISTORY})",
    "installs packages": r"(?:(?:python[\d.]* -m |uv )?pip[\dx]? (?:install|uninstall|download|index)|brew|apt|apt-get"
    r"|(?:uv|poetry|pdm|conda|npm|pnpm|yarn) (?:install|add|remove|sync|lock|update|create|ci|i|audit|view)|uvx"
    r"|pre-commit|prek|pip-audit)(?![\w.=/-])",
    "acts on the user's machine": r"(?:sudo|open|xdg-open|osascript|kill|pkill|killall|ps|pgrep|lsof|nohup|conda"
    r"|systemctl|launchctl|pbcopy|tmux)(?![\w.=/(-])",
    "PowerShell": r"(?:[A-Z][a-z]+-[A-Z][A-Za-z]+|powershell|pwsh)\b",
}
_REFUSAL = re.compile(_START + "(?:" + "|".join(f"({pattern})" for pattern in _CANNOT_RUN.values()) + ")")
_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])")
_ELSEWHERE = re.compile(
    r"(?<![\w.*/)}\]:^\\-])(?:/(?:Users|home|root|tmp|private|var|opt|mnt|srv|etc|Applications|Library|Volumes)\b"
    r"|~/|\$\{?HOME\b|[A-Z]:\\\w)"
)
_TEMPORARY = re.compile(r"(?<![\w./])/tmp/[\w.-]+")
_MAKES = re.compile(r"(?:> ?|\b(?:cp|mv) [\w./-]+ |\btee |\bmkdir (?:-p )?|--(?:cov-report|junitxml|output)=?\S* ?)\Z")
# The runner puts the project's interpreter first by itself.
_ACTIVATION = re.compile(
    r"\bconda run (?:--[\w-]+ )*-n \S+ (?:--[\w-]+ )*"
    r"|(?:(?:source|\.) \S*(?:/activate|/conda\.sh)|conda activate \S+)(?: 2>\S+)?[ \t]*(?:&&|;|\n)\s*"
)
_PATH = r"[\w./-]*\w\.[A-Za-z]\w{0,5}"
_RESTORE = re.compile(rf"\bgit (?:checkout|restore)(?: -q)?(?: HEAD)?(?: --)?((?: {_PATH})+)(?= *(?:$|[;&\n]))")
_DISCARDS_ALL = re.compile(r"\bgit (?:reset (?:-q )?--hard|(?:checkout|restore) (?:HEAD )?(?:-- )?\.(?![\w/]))")
_NEW_WORKTREE = re.compile(r"\bgit worktree add(?: -[bB] \S+| -[\w-]+)* \"?([^\s\";&|$]+)")
CD = re.compile(r"""(?:^|(?<=[;\n])|(?<=&&))[ \t]*cd ("[^"$\n]+"|'[^'\n]+'|[^\s;&|$()]+)(?: 2>/dev/null)?""")
_FILE = re.compile(rf"(?<![\w./$-]){_PATH}(?![\w(/-])|(?<![\w./$\\-])(?:[\w./-]*/)?\.(?:env|git/)[\w./-]*")
_QUOTED_FILE = re.compile(rf"""["']({_PATH})["']""")
_CODE_WRITES = re.compile(r"\.write(?:_text|lines)?\(")
_REWRITES = re.compile(rf"{_START}(?:(?:sed|perl) (?:-\w+ )*-\w*i|mv |cp |patch |{_GIT}apply)|(?<![\d&-])>>? ?\w")
_FORMATS = re.compile(r"\b(?:black|isort|ruff format)\b(?![^\n;&|]*--(?:check|diff))|--(?:fix|write)\b")
_TESTS = re.compile(
    rf"{_START}(?:python[\d.]* (?:-\S+ )*(?:\S*/)?)?"
    r"(?:pytest|py\.test|unittest|tox|nox|runtests\.py|manage\.py test|(?<=bin/)(?:doc)?test"
    r"|\w+ (?:run )?test)\b(?![_./])"
)
_PROGRAM = re.compile(rf"{_START}(?:python[\d.]*|make|go|cargo|npm|pnpm|yarn|node|bash|sh|mypy|ruff|tsc|gcc)\s")
_WENT_WRONG = re.compile(
    r"^(?:Traceback \(most recent call last\):|FAILED\b|FAIL:|ERROR[: ]|(?:=+ )?\d+ (?:failed|errors?)\b"
    r"|DO \*NOT\* COMMIT|Found \d+ errors?)",
    re.MULTILINE,
)
# The command itself was at fault, so its output says nothing of the code.
_MISUSED = re.compile(
    r"^(?:\S*/)?(?:(?:ba|z)?sh|\(eval\)|sed|awk|cat|cd|rm|cp|mv|nl|head|tail|wc):.|^fatal: |^(?:ERROR: )?[Uu]sage: "
    r"|^(?:ls|e?grep|rg|find): (?!.*(?:binary file|No such file))|^\S*python[\d.]*: (?:No module named|can't open file)"
    r"|^ERROR: (?:file or dir|not found|\S+ \(unittest\.loader\._FailedTest)|^=* ?no tests ran"
    r'|^  File "<(?:string|stdin)>", line \d+\n',
    re.MULTILINE,
)
# Starting a branch or staging files changes nothing that a later command on the line would print.
_BOOKKEEPING = re.compile(
    r"(?:git (?:checkout(?: -q)? -b [\w./-]+(?: -q)?|switch -c [\w./-]+|add [\w./ -]+)(?: 2>&1| 2>/dev/null)?"
    r"(?: ?\| ?tail -\d)? *(?:&&|;|\n)\s*)+(?!git |echo )"
)
_REPLACED = re.compile(
    r"(?:\bold\w* ?= ?|\.replace\(\s*)(r?(?:\"{3}.*?\"{3}|'{3}.*?'{3}|\"(?:[^\"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.)*+'))",
    re.DOTALL,
)
_LAST_IS_PIPED = re.compile(r"(?<!\|)\|(?!\|)[^;&\n]*$")


def follow(scene: Scene, script: str) -> None:
    """Note what a script does to git's state, whether or not it becomes a step."""
    scene.commits += "gh pr merge" in script
    if "git " not in script:
        return
    for path in _NEW_WORKTREE.findall(script):
        scene.add_worktree(path)
    if _DISCARDS_ALL.search(script):
        _revert(scene, [path for step in scene.uncommitted for path in step.changes])
    for paths in _RESTORE.findall(script):
        _revert(scene, scene.inside(paths.split()))
    if re.search(rf"\b{_GIT}commit\b", script):
        scene.uncommitted.clear()
        scene.commits += 1


def _revert(scene: Scene, paths: list[str]) -> None:
    for step in scene.uncommitted:
        if set(step.changes) & set(paths):
            for each in (step, *step.scripts):
                each.no_loss = each.no_loss or REVERTED
    for path in paths:
        scene.known.forget(path)


def run_step(scene: Scene, script: str, output: Output) -> Step:
    """The line as it stands, but for its paths, from the scene's folder."""
    start = scene.folder
    try:
        return _run_step(scene, script, output)
    except NoTranslation:
        scene.folder = start
        for path in _changed(scene, script, bare(script))[0]:
            scene.known.forget(path)
        raise
    finally:
        scene.folder = start
        for cd in CD.finditer(script):
            scene.folder = scene.absolute(cd[1].strip("\"'"))


def _run_step(scene: Scene, script: str, output: Output) -> Step:
    start, text = scene.folder, output.require()
    reverts = tuple(path for paths in _RESTORE.findall(script) for path in scene.inside(paths.split()))
    # The runner's git is read-only, so a file is restored by writing what it shows.
    script = _RESTORE.sub(lambda m: " && ".join(f"git show HEAD:./{p} > {p}" for p in m[1].split()), script)
    script = re.sub(r"\bgit (?=mv [\w.])", "", script)
    if lead := _BOOKKEEPING.match(script):
        script, text = script[lead.end() :], re.sub(r"\ASwitched to .*\n?", "", text)
    line = _from_root(scene, _ACTIVATION.sub("", script)).strip()
    scene.folder = start
    line = _with_own_temporary_folder(line)
    outline = bare(line)
    _check_runnable(line, outline)
    text = re.sub(r"(?m)^Updated \d+ paths? from .*\n?", "", text) if reverts else text
    text = scene.shorten(with_gaps(text))
    check = "test" if _TESTS.search(outline) else "program" if _PROGRAM.search(outline) else ""
    red = bool(check and (output.status or _WENT_WRONG.search(text)))
    # Some logs hold no status. A pipe into `tail` hides it from the runner too.
    status = int(red and not _LAST_IS_PIPED.search(outline)) if output.status is None else output.status
    step = Step(Action("run", {"Argv": line}), results.exited(status, text), reverts=reverts, check=check, red=red)
    misused = _MISUSED.search(text) if status or red else _MISUSED.match(text) and text.count("\n") < 2
    if (
        misused
        or re.search(r"(?m)^\S+(?: line \d+:)? ?cd:.*[Nn]o such file", text)
        or status in (124, 126, 127)
        or not 0 <= status < 128
    ):
        step.no_loss, step.red = FAILED, bool(check)
    elif GAP in step.result and re.fullmatch(r"(?:ls|find|tree) [^|;&]*", outline):
        step.no_loss = "lists more than a model can read"
    named = scene.inside(_FILE.findall(outline))
    if scene.unwritten.intersection(named):
        step.no_loss = step.no_loss or "uses a file whose writing was left out"
    step.changes, step.scripts = _changed(scene, script, outline)
    if "python" in outline:
        note_replaced_text(scene, step, script)
    for path in (*step.changes, *(named if _FORMATS.search(outline) else ())):
        scene.known.forget(path)
    if not status and not step.no_loss:
        step.result = "\n".join([step.result, *_reported_changes(scene, script, outline)])
    if not step.changes:
        note_numbered_lines(scene, text, named if re.match(r"(?:grep|rg) ", outline) and "\n" not in outline else [])
    return step


def _from_root(scene: Scene, script: str) -> str:
    """The script for a shell that starts in the root, with each path relative to the folder that it is used in."""
    folder = scene.relative(".")
    pieces, at = [f"cd {_quoted(folder)} && "] * (folder != "."), 0
    for cd in CD.finditer(script):
        pieces.append(scene.shorten(script[at : cd.start(1)], folder))
        scene.folder = scene.absolute(cd[1].strip("\"'"))
        before, folder, at = folder, scene.relative("."), cd.end(1)
        pieces.append(_quoted(posixpath.relpath(f"/{folder}", f"/{before}")))
    return "".join([*pieces, scene.shorten(script[at:], folder)])


def _with_own_temporary_folder(line: str) -> str:
    """The runner's `$TMPDIR` is new for each command, so it serves a line that makes each file that it uses there."""
    used = _TEMPORARY.findall(line)
    if not used or _TEMPORARY.findall(bare(line)) != used:
        return line
    made = all(_MAKES.search(line[: line.index(path)][-200:]) for path in used)
    return _TEMPORARY.sub(lambda path: "$TMPDIR" + path[0].removeprefix("/tmp"), line) if made else line


def _quoted(folder: str) -> str:
    return f'"{folder}"' if " " in folder else folder


def _check_runnable(line: str, outline: str) -> None:
    if refusal := _REFUSAL.search(outline):
        raise NoTranslation(list(_CANNOT_RUN)[(refusal.lastindex or 1) - 1])
    if _BACKGROUND.search(outline):
        raise NoTranslation("runs in the background")
    if _ELSEWHERE.search(line) or (re.search(r"(?<![\w./])\.\./", outline) and "cd " not in outline):
        raise NoTranslation(OUTSIDE)
    if any(map(is_private, _FILE.findall(outline))):
        raise NoTranslation(PRIVATE)
    try:
        if not 0 < len(line) <= MAX_COMMAND or "\0" in line:
            raise ValueError(line)
        allowlist.to_argv(line, shell=True)
    except ValueError:
        raise NoTranslation("a command that the runner would refuse") from None


def _changed(scene: Scene, script: str, outline: str) -> tuple[tuple[str, ...], tuple[Step, ...]]:
    """The files that a command may rewrite, and the steps that wrote the scripts by which it does so."""
    paths = _FILE.findall(outline) if _REWRITES.search(outline) else []
    scripts = []
    if "python" in outline:
        written = (scene.written.get(path) for path in scene.inside(_FILE.findall(outline)))
        scripts = [step for step in written if step and _CODE_WRITES.search(step.action.fields["Content"])]
        for code in (script, *(step.action.fields["Content"] for step in scripts)):
            paths += _QUOTED_FILE.findall(code) if _CODE_WRITES.search(code) else []
    return tuple(scene.inside(paths)), tuple(scripts)


def note_replaced_text(scene: Scene, step: Step, code: str) -> None:
    """A script that replaces text in a file quotes it as a patch does. The longest quotation stands for all."""
    if _CODE_WRITES.search(code) and (paths := scene.inside(_QUOTED_FILE.findall(code))):
        texts = (literal(found) for found in _REPLACED.findall(code[:MAX_COMMAND]))
        step.quotes = max((text.strip("\n") for text in texts if isinstance(text, str)), key=len, default="")
        for path in paths if step.quotes else ():
            step.read_again = step.read_again or read_around(scene, path, scene.known.find(path, step.quotes))


def _reported_changes(scene: Scene, script: str, outline: str) -> list[str]:
    """The lines that the runner adds to a result, for the files that a command is sure to write or remove."""
    written, removed = [], []
    for pipeline in (pipelines(script) or []) if re.search(r"\b(?:sed|rm) |>", outline) else []:
        program, *words = pipeline.commands[0]
        if program == "cd":
            break
        if program == "rm":
            removed += [word for word in words if re.fullmatch(_PATH, word)]
        elif program == "sed" and any(word.startswith("-i") for word in words):
            written.append(words[-1])
        elif pipeline.redirect and not is_absolute(pipeline.redirect[1]):
            written.append(pipeline.redirect[1])
    lists = {"Wrote": [path for path in written if path not in removed], "Removed": removed}
    return [f"{verb} {names(sorted(found))}" for verb, paths in lists.items() if (found := scene.inside(paths))]
