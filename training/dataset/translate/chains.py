"""A shell script as a sequence of steps, each with its own part of the one output."""

import re
from collections import Counter
from dataclasses import replace

from python_vibe.formats.edits import NoTranslation
from training.dataset.translate import idioms
from training.dataset.translate.outputs import Output, of_command, until_cut
from training.dataset.translate.scene import Scene, Step
from training.dataset.translate.shell import Pipeline, pipelines

MAX_SCRIPT = 1_000_000

_CORE = re.compile(
    r"(?:cat|nl|sed|head|tail|tee|[ef]?grep|rg|ag|find|fd|ls|tree|apply_patch|git (?:grep|ls-files)|(?:echo|printf) .*>"
    r"|(?:\S+ run |\S*python\S* -m |\S*/|npx )?(?:pytest|unittest|tox|nox|jest|vitest)|\w+ (?:run )?test)(?=\s|$)"
)
# These need no step, and these print nothing when they work.
_SET_UP = frozenset({"cd", "set", "export", "source", ".", "mkdir", "true", "sleep"})
_SILENT = _SET_UP | {"cp", "mv", "rm", "touch", "chmod"}
_HIT_OR_CONTEXT = re.compile(r"(?:[^:\s]+[:-])?\d+[:-]|--$")
_ASSIGNMENT = re.compile(r"\w+=")


def script_steps(scene: Scene, script: str, raw: Output) -> list[Step]:
    output = of_command(raw)
    chain = pipelines(script) if len(script) <= MAX_SCRIPT else None
    if not chain:
        core = any(_CORE.match(line.strip()) for line in re.split(r"\n|&&|;", script.partition("<<")[0]))
        return [_stand_in(scene, script, output, "a shell script with variables or loops", core=core)]
    for pipeline in chain:
        while len(pipeline.commands[0]) > 1 and _ASSIGNMENT.match(pipeline.commands[0][0]):
            del pipeline.commands[0][0]
    if output.text is None or (output.failed and output.status is None):
        # Nothing is known to have run. If the call was refused, its first command gets the refusal.
        first = next((pipeline for pipeline in chain if not _is_filler(pipeline)), None)
        texts: list[str | None] | None = [output.text if pipeline is first else None for pipeline in chain]
    else:
        texts = _share_out(chain, output.text)
    if texts is None or all(map(_is_filler, chain)):
        for pipeline in chain:
            _follow(scene, pipeline)
        return [_stand_in(scene, script, output, "several commands in one output", core=any(map(_is_core, chain)))]
    steps = []
    last = max(
        (index for index, text in enumerate(texts) if text is not None and not _is_filler(chain[index])), default=0
    )
    for index, (pipeline, text) in enumerate(zip(chain, texts, strict=True)):
        _follow(scene, pipeline)
        if not _is_filler(pipeline):
            # The status is that of the last command that ran.
            worked = index < last and text is not None and (text or _is_silent(pipeline))
            steps += _steps(scene, pipeline, Output(text, status=0) if worked else replace(output, text=text))
    return steps


def _steps(scene: Scene, pipeline: Pipeline, output: Output) -> list[Step]:
    try:
        return [replace(step, core=_is_core(pipeline)) for step in idioms.translate(scene, pipeline, output)]
    except NoTranslation as reason:
        return [_stand_in(scene, pipeline.text, output, str(reason), core=_is_core(pipeline))]


def _stand_in(scene: Scene, command: str, output: Output, reason: str, *, core: bool) -> Step:
    return replace(idioms.ran(scene, scene.shorten(command), output), untranslated=reason, core=core)


def _follow(scene: Scene, pipeline: Pipeline) -> None:
    if pipeline.commands[0][0] == "cd":
        scene.folder = scene.absolute([*pipeline.commands[0], "~"][1])


def _is_core(pipeline: Pipeline) -> bool:
    return bool(_CORE.match(" ".join(pipeline.commands[0]) + " >" * bool(pipeline.redirect)))


def _heading(pipeline: Pipeline) -> str:
    """The line that a bare `echo` prints. Agents put one between commands to tell their outputs apart."""
    program, *words = pipeline.commands[0]
    bare = program == "echo" and not pipeline.redirect and len(pipeline.commands) == 1
    return " ".join(words) if bare and pipeline.after != "||" else ""


def _is_filler(pipeline: Pipeline) -> bool:
    program = pipeline.commands[0][0]
    return program in _SET_UP or program == "pwd" or (program == "echo" and not pipeline.redirect)


def _is_silent(pipeline: Pipeline) -> bool:
    program, *words = pipeline.commands[0]
    in_place = program == "sed" and any(word.startswith("-i") for word in words)
    return program in _SILENT or bool(pipeline.redirect) or in_place or (program == "echo" and not words)


def _share_out(chain: list[Pipeline], text: str) -> list[str | None] | None:
    """Each pipeline's part of the output, None for one that never ran, or None for all if the parts cannot be told."""
    speakers = [index for index, pipeline in enumerate(chain) if not _is_silent(pipeline)]
    # A heading may have been lost with the middle of a long output, so nothing after that can be placed.
    whole, text = text, until_cut(text) if speakers[1:] else text
    lines = text.removesuffix("\n").split("\n") if text else []
    headings, printed = Counter(filter(None, map(_heading, chain))), Counter(lines)
    if any(printed[heading] > count for heading, count in headings.items()):
        return None
    if any(pipeline.after == "||" and pipeline.commands != [["true"]] for pipeline in chain):
        return None
    texts: list[str | None] = [""] * len(chain)
    at = 0
    for index, following in zip(speakers, [*speakers[1:], None], strict=False):
        heading = _heading(chain[index])
        if (heading and lines[at : at + 1] != [heading]) or (text != whole and at >= len(lines) - 1):
            return [*texts[:index], *[None] * (len(chain) - index)]
        end = at + 1 if heading else _end(chain[index], None if following is None else chain[following], lines, at)
        if end is None:
            return None
        texts[index], at = "".join(line + "\n" for line in lines[at:end]), end
    if not speakers:
        texts[-1] = text
    return texts


def _end(pipeline: Pipeline, following: Pipeline | None, lines: list[str], at: int) -> int | None:
    """Where the output that starts at line `at` ends."""
    program, *words = pipeline.commands[0]
    rest = range(at, len(lines))
    if following is None or at >= len(lines):
        return len(lines)
    if program == "pwd":
        return at + 1
    if heading := _heading(following):
        return next((index for index in rest if lines[index] == heading), len(lines))
    numbered = program in ("rg", "grep") and any(re.fullmatch(r"-\w*n\w*", word) for word in words)
    if numbered and following.commands[0][0] in ("cat", "sed", "head"):
        return next((index for index in rest if not _HIT_OR_CONTEXT.match(lines[index])), len(lines))
    # A later part of the same file has lines only if this part is full.
    if program == "sed" == following.commands[0][0] and words[-1] == following.commands[0][-1]:
        return min(at + asked, len(lines)) if (asked := idioms.most_lines(pipeline)) else None
    return None
