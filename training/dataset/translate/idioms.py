"""A shell call as steps. It is a `run`, unless an action does just the same: a read, a search or a write."""

import re
from contextlib import suppress
from dataclasses import replace

from python_vibe.formats import results
from python_vibe.formats.edits import PATCH_START, NoTranslation
from python_vibe.formats.protocol import Action
from training.dataset.translate import changes, commands, lookups, powershell
from training.dataset.translate.outputs import Output, View, of_command, uncut, unnumbered, with_gaps
from training.dataset.translate.scene import Scene, Step
from training.dataset.translate.shell import Pipeline, after_document, options, pipelines

MAX_SCRIPT = 1_000_000
_RANGE = re.compile(r"(\d{1,9})(?:,(\d{1,9}|\$))?p")
_PLAIN_SEARCH = frozenset({"-n", "-r", "-R", "-E", "-i", "-H", "-I", "-S", "--line-number"})
_SUBMIT = re.compile(r"(?:&&|;|^|\n)\s*echo [\"']?(?:COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")
_THEN = re.compile(r"[ \t]*(?:&&|;|\n|$)\s*")
_WORKED = Output("", status=0)


def add_script(steps: list[Step], scene: Scene, script: str, raw: Output) -> None:
    """Add a script's steps. Those of its opening writes stay, even if the rest then raises `NoTranslation`."""
    if len(script) > MAX_SCRIPT:
        raise NoTranslation("a command that the runner would refuse")
    output = of_command(raw)
    if submit := _SUBMIT.search(script):
        with suppress(NoTranslation):
            add_script(steps, scene, script[: submit.start()], _WORKED)
        steps += submission(output)
        return
    script = powershell.unwrapped(script).strip()
    while script:
        if (cd := commands.CD.match(script)) and (then := _THEN.match(script, cd.end())):
            scene.folder, script = scene.absolute(cd[1].strip("\"'")), script[then.end() :]
        elif (end := after_document(script)) and (pipeline := _only(script[:end])) and _is_write(pipeline):
            script = script[end:].strip()
            ran_on = script and output.text is not None and (output.status or not output.failed)
            steps += _write(scene, pipeline, _WORKED if ran_on else output)
        else:
            if not output.failed or output.status:
                commands.follow(scene, script)
            steps += _as_action(scene, script, output) or [commands.run_step(scene, script, output)]
            return


def submission(output: Output) -> list[Step]:
    """A benchmark agent's submit is a `done`. It prints the changes first, as `git diff` would for tracked files."""
    done = Step(Action("done", {"Summary": ""}), "")
    text = with_gaps(output.require() if output.text is not None else "").strip()
    parts = re.split(r"(?m)^(?=diff --git )", text)[1:] if text.startswith("diff --git ") else []
    tracked = [part for part in parts if not part.partition("\n")[2].startswith("new file mode")]
    if not tracked:
        return [done]
    done.changes = tuple(part.partition("\n")[0].rpartition(" b/")[2] for part in tracked)
    return [Step(Action("run", {"Argv": "git diff"}), results.exited(0, "".join(tracked))), done]


def _only(script: str) -> Pipeline | None:
    """The script's one pipeline, not counting the making of folders, which a write does by itself."""
    chain = pipelines(script) or []
    while chain[1:] and chain[0].commands[0][0] == "mkdir":
        del chain[0]
    return chain[0] if len(chain) == 1 else None


def _is_write(pipeline: Pipeline) -> bool:
    return pipeline.commands == [["apply_patch"]] or (pipeline.commands == [["cat"]] and bool(pipeline.redirect))


def _write(scene: Scene, pipeline: Pipeline, output: Output) -> list[Step]:
    if pipeline.redirect is None:
        return changes.apply_patch(scene, pipeline.stdin or "", output)
    operator, path = pipeline.redirect
    return [(changes.append if operator == ">>" else changes.write)(scene, path, pipeline.stdin or "", output)]


def _as_action(scene: Scene, script: str, output: Output) -> list[Step]:
    """The steps of a plain read or search, or of a patch. None for any other command."""
    if steps := powershell.lookup_steps(scene, script, output):
        return steps
    if not script.startswith(("apply_patch", "cat ", "nl ", "sed -n", "head ", "tail ", "grep ", "rg ")):
        return []
    pipeline = _only(script)
    if pipeline is None or pipeline.redirect or pipeline.stdin is not None:
        return []
    program, *words = pipeline.commands[0]
    if program == "apply_patch" and PATCH_START in script:
        return changes.apply_patch(scene, "".join(words), output)
    if program in ("grep", "rg"):
        return [] if pipeline.commands[1:] else _search(scene, program, words, output)
    return [] if output.failed or not output.text else _read(scene, pipeline, output)


def _window(command: list[str]) -> tuple[int, int | None, list[str]] | None:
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
    return None


def _read(scene: Scene, pipeline: Pipeline, output: Output) -> list[Step]:
    windows = [window for command in pipeline.commands if (window := _window(command))]
    files = [file for _, _, named in windows for file in named]
    text = output.require()
    if len(windows) < len(pipeline.commands) or len(files) != 1 or "*" in files[0] or f"{files[0]}: No such" in text:
        return []
    first = 1 + sum(start - 1 for start, _, _ in windows)
    lines = uncut(text).removesuffix("\n").split("\n")
    if any(command[0] == "nl" or (command[0] == "cat" and "-n" in command) for command in pipeline.commands):
        lines = numbered[1] if (numbered := unnumbered(lines)) else [line.partition("\t")[2] for line in lines]
    asked = min((last - start + 1 for start, last, _ in windows if last), default=None)
    # Some agents strip the blank lines at the end of an output.
    to_end = uncut(text) == text and (asked is None or (len(windows) == 1 or first == 1) * asked > len(lines) + 2)
    shown = View(first, lines, first + len(lines) - 1 if to_end else None)
    return lookups.read(scene, files[0], shown, whole=first == 1 and to_end)


def _search(scene: Scene, program: str, words: list[str], output: Output) -> list[Step]:
    """`grep -n` or `rg -n` with one pattern, one path and no filter."""
    given, operands = options(words, "")
    if not given.keys() <= _PLAIN_SEARCH or not given.keys() & {"-n", "--line-number"} or len(operands) not in (1, 2):
        return []
    query, path = [*operands, "."][:2]
    if "*" in path or (output.failed and (output.status != 1 or output.text)):
        return []
    if program == "grep" and "-E" not in given:
        query = _from_basic(query)
    return [lookups.grep(scene, "(?i)" * ("-i" in given) + query, path, replace(output, failed=False))]


def _from_basic(pattern: str) -> str:
    """In grep's basic syntax a backslash turns these signs on, not off."""
    flipped = {sign: f"\\{sign}" for sign in "|(){}+?"}
    flipped |= {escaped: sign for sign, escaped in flipped.items()} | {"\\<": "\\b", "\\>": "\\b"}
    return re.sub(r"\\?.", lambda match: flipped.get(match[0], match[0]), pattern)
