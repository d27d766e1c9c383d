"""What is worth learning: sessions and tasks by how they ended and by their language, and notes by the base."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_text
from python_vibe.formats.calls import kind_of
from python_vibe.formats.trace import Trace
from training.collect.session import digest
from training.dataset.exchanges import Exchange
from training.dataset.stats import Unusable
from training.recipe import Data
from training.traces.calls import Call, calls_of
from training.traces.languages import main_language

MAX_OUTCOMES_BYTES = 64 << 20
_VERDICTS = {
    **dict.fromkeys(("true", "yes", "1", "pass", "passed", "resolved", "success"), True),
    **dict.fromkeys(("false", "no", "0", "fail", "failed", "unresolved", "failure"), False),
}
_VERDICT_COLUMNS = ("resolved", "outcome", "success", "passed")
_LOG_SUFFIXES = re.compile(r"(?:\.(?:traj|jsonl?|zst))+$", re.IGNORECASE)
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
# In any agent's log: the user took the work back, or the run was stopped by a limit or an error.
_BAD_ENDING = re.compile(r"(?i)undone|fail|error|exceeded|exit_|early_exit|interrupt|timeout")
_REJECTS = re.compile(
    r"(?i)\A\W*(?:no(?:pe)?\b(?!,? (?:need|problem|worries|that'?s (?:ok|fine)|i think))|wrong\b|stop\b|wait\b|sorry\b"
    r"|(?:please |we |you )?(?:don'?t|do not|never|shouldn'?t|should not)\b(?! (?:we|commit|forget|have|worry))"
    r"|instead\b)"
    r"|\b(?:revert|undo|roll ?back|put it back|take (?:it|that) (?:back|out)|start (?:over|again))\b"
    r"|\b(?:that|this|it)(?:'?s| is| was)(?: still| just| all)? (?:wrong|incorrect|broken|useless|pointless|cheating"
    r"|not (?:right|correct|what|it\b|a (?:real|fix|test|valid)))|\bisn'?t (?:right|correct|what|a (?:real|fix|test))"
    r"|\bnot what i\b|\bi (?:didn'?t|did not|never) (?:ask|say|want)|\byou (?:broke|can'?t just|shouldn'?t have)\b"
    r"|\bwhy (?:did|would) you\b|\bstill (?:fail|broken|wrong|crash|not |does ?n|get(?:ting)? |the same)"
    r"|\b(?:that|this|it) (?:did|does)(?:n'?t| not) (?:work|fix|help|test)|\btests? nothing\b"
)
_GOES_ON = re.compile(r"(?i)\W*(?:(?:please )?(?:continue|go on|go ahead|keep going|carry on|proceed)|also|once|yes)\b")
_OPENING = 200
# Parameters. Models that are sold as 3B have from about 2.8 billion.
_THINKS = 2.7e9
OTHER_LANGUAGE = "in a language that data.languages leaves out"
_NODE_TOOL = re.compile(r"(?:\A|&& |; )(?:npm|npx|pnpm|yarn) ")
_IN_ANY_PROJECT = ("Shell", "SQL", "HTML", "CSS")


class Outcomes:
    """Whether sessions succeeded, from a table that names each by its log, its benchmark instance or its trace's id."""

    def __init__(self, path: str = "") -> None:
        self._by_name: dict[str, bool] = {}
        self._by_digest: dict[str, bool] = {}
        for name, succeeded in _read_table(Path(path).expanduser()) if path else ():
            stem = log_name(name)
            session = found[0] if (found := _SESSION_ID.search(stem)) else stem
            # Two runs of one instance cannot be told apart, so a failure of either counts for both.
            for table, key in ((self._by_name, stem), (self._by_digest, digest(session))):
                table[key] = table.get(key, True) and succeeded

    def of(self, trace: Trace) -> bool | None:
        """None for a session that the table does not name. A subagent shares its caller's outcome."""
        ids = [id for id in (trace.id, trace.parent) if id]
        found = [self._by_name.get(name) for name in filter(None, (trace.instance, *ids))]
        found += [self._by_digest.get(id.rpartition("-")[2]) for id in ids]
        return next((verdict for verdict in found if verdict is not None), None)


def log_name(path: str) -> str:
    return _LOG_SUFFIXES.sub("", re.split(r"[/\\]", path)[-1])


def _read_table(path: Path) -> Iterable[tuple[str, bool]]:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Set data.outcomes to a table of sessions and whether each succeeded.")
    lines = read_text(path, MAX_OUTCOMES_BYTES).splitlines()
    column, is_first = 1, True
    delimiter = "\t" if any("\t" in line for line in lines) else ","
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
        except csv.Error:
            cells = []
        headings = [at for at, cell in enumerate(cells) if at and cell.lower() in _VERDICT_COLUMNS]
        if is_first and headings and not re.search(r"[\d/.]", cells[0]):
            column = headings[0]
        elif (verdict := _VERDICTS.get("".join(cells[column : column + 1]).lower())) is not None and cells[0]:
            yield cells[0], verdict
        else:
            raise UserError(f"{path}:{number} is not an outcome. Write a log's name, a tab, and true or false.")
        is_first = False


def screen(trace: Trace, succeeded: bool | None, languages: Sequence[str]) -> None:
    """Raise `Unusable` for a session that is known to have failed, or is on a project in another language."""
    if trace.source == "synthetic":
        return
    if succeeded is False:
        raise Unusable("failed, by the file of outcomes")
    if trace.outcome == "rewound":
        raise Unusable("the user rewound past it")
    if trace.source == "python-vibe":
        ended_badly = trace.outcome not in ("", "success", "asked")
    else:
        ended_badly = not succeeded and bool(_BAD_ENDING.search(trace.outcome))
    if ended_badly:
        raise Unusable("the run did not succeed")
    if language := _other_language(calls_of(trace), languages):
        raise Unusable(f"mostly in {language}, which data.languages leaves out")


def why_unwanted(exchange: Exchange, following: Exchange | None, languages: Sequence[str]) -> str:
    """Why none of a task's turns has loss, or ""."""
    if following and _REJECTS.search(following.request[:_OPENING].replace("\u2019", "'")):
        return "the user rejected the work"
    unfinished = exchange.calls and not exchange.answer and kind_of(exchange.calls[-1].name) != "finish"
    if following and unfinished and not _GOES_ON.match(following.request):
        return "the user interrupted the work"
    calls = [Call(call.name, call.arguments) for call in exchange.calls]
    return OTHER_LANGUAGE if _other_language(calls, languages) else ""


def is_foreign(call: Call, languages: Sequence[str]) -> bool:
    """Whether one call of a wanted task is on code in an unwanted language, such as a front end's."""
    wanted = {language.lower() for language in languages}
    if not wanted & {"all", "javascript", "typescript"} and _NODE_TOOL.search(str(call.arguments.get("command", ""))):
        return True
    return _other_language([call], languages) not in ("", *_IN_ANY_PROJECT)


def _other_language(calls: list[Call], languages: Sequence[str]) -> str:
    """The main language of the code that the calls name, unless it is wanted."""
    wanted = {language.lower() for language in languages}
    language = "" if "all" in wanted else main_language(calls, code_only=True)
    return "" if language.lower() in wanted else language


class _Shape(msgspec.Struct):
    hidden_size: int = 0
    intermediate_size: int = 0
    num_hidden_layers: int = 0
    vocab_size: int = 0
    text_config: "_Shape | None" = None


def keeps_notes(data: Data, base: Path) -> bool:
    """Whether rows keep the agents' notes. For "auto", the base's size is estimated from its config.json."""
    if data.notes != "auto":
        return data.notes
    try:
        shape = msgspec.json.decode((base / "config.json").read_bytes(), type=_Shape)
    except (OSError, msgspec.DecodeError):
        return False
    shape = shape.text_config or shape
    layer = 3 * shape.hidden_size * (shape.hidden_size + shape.intermediate_size)
    return shape.num_hidden_layers * layer + shape.vocab_size * shape.hidden_size >= _THINKS
