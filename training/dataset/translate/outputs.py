"""Taking other agents' wrappers, headers, reminders and margins off what a tool returned."""

import re
from dataclasses import dataclass, replace

import msgspec

from python_vibe.formats.context import GAP
from python_vibe.formats.edits import NoTranslation
from training.dataset.translate.scene import FAILED, NO_RESULT


@dataclass(frozen=True)
class Output:
    # None if the log does not say what happened.
    text: str | None
    failed: bool = False
    # None unless a command ran and its status was recorded.
    status: int | None = None

    def require(self) -> str:
        """The text, unless there is none or it is only another agent's complaint, which the runner would not give."""
        if self.text is None:
            raise NoTranslation(NO_RESULT)
        if self.failed and self.status is None:
            raise NoTranslation(FAILED)
        return self.text


@dataclass(frozen=True)
class View:
    """Consecutive lines of a file."""

    first: int
    lines: list[str]
    total: int | None


_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What conda and Claude Code's own shell set-up add to a command's output.
_NOT_ITS_OWN = re.compile(
    r"ERROR conda\.cli\.main_run:(?s:.{0,2000}?)\(See above for error\)\n?|^\S*/shell-snapshots/.*\n?", re.MULTILINE
)
_REMINDERS = ("system-reminder", "environment_details")
_WRAPPER = re.compile(
    r"\A\[\w+ for [^\n]*\] Result:\n?|\AOBSERVATION:\n|</?tool_use_error>"
    r"|^<warning>\n[^<]{0,999}</warning>\s*<output_head>\n|\A<persisted-output>\n.*\n\nPreview .*\n"
    r"|\n?\(Open file: .*\)\n\(Current dir.*\)\nbash-\$",
    re.MULTILINE,
)

_STATUS_HEADER = re.compile(
    r"(?:(?:Command|Directory|Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines|Script)"
    r"\b[^\n]*\n){0,8}(?:Output|Stdout):[ \n]?|Exit code \d+\n?|<returncode>-?\d+</returncode>\s*(?:<output>\n?)?"
)
_STATUS_FOOTER = re.compile(
    r"(?:Error|Stderr): \(\w+\)|Exit Code: \S+|Signal: \S+|Background PIDs: .*|Process Group PGID: .*|</output>"
    r"|Command exited with code \d+|Shell cwd was reset to .*|<shellId: .*>|<exited with exit code \d+>"
    r"|\[This command modified .*\]"
    r"|\[(?:The command completed|Command finished|Current working directory|Python interpreter).*\]|"
)
_STATUS = re.compile(r"(?:exit code:?|exited with code|<returncode>) ?(-?\d{1,9})", re.IGNORECASE)
_SILENCE = re.compile(r"\((?:empty|no output|\w+ completed with no output)\)|Your command ran successfully and did .*")

_VIEW_HEADER = re.compile(
    r"<path>.*</path>|<type>file</type>|<content[^>]*>|<file>(?:<path>.*</path>)?|<files>|\[File: .*\]|File: \S+"
    r"|\(\d+ more lines above\)|Here's the result of running `cat -n` on .*|Text replaced\. .*|\(correct indent.*"
)
_VIEW_FOOTER = re.compile(
    r"</content>|</files?>|\(\d+ more lines below\)|File updated\. .*|\((?:End of file|File has more|Showing lines).*\)"
    r"|(?:\.\.\. )?[(\[].*Use offset=\d+ to continue.*[)\]]"
)
_PREAMBLE = "--- FILE CONTENT (truncated) ---\n"
_TOTAL = re.compile(r"(\d{1,9}) (?:lines total|total lines)|total (\d{1,9}) lines|lines \d+-\d+ of (\d{1,9})")
_MARGINS = ("\t", "\u2192", " | ", "| ", "|", ": ")
_NUMBER = re.compile(r" *(\d{1,9})")
_CUT = re.compile(
    r"\[\.\.\. omitted \d+ of \d+ lines|\u2026\d+ (?:tokens|chars) truncated\u2026|\.\.\. \[\d+ \w+ truncated\]"
    r"|<response clipped>|\[\.\.\. Observation truncated|</output_head>|\n\.\.\.\n</persisted-output>"
)
_GAP = re.compile(
    rf"\n?(?:</output_head>\s*<elided_chars>[^<]*</elided_chars>\s*<output_tail>|(?:{_CUT.pattern}).*)\n?"
)
_STILL_RUNNING = re.compile(
    r"Command (?:running in background|did not complete|was manually backgrounded)|Script running"
)


def plain(text: str | None, *, failed: bool) -> Output:
    if text is None:
        return Output(None, failed)
    for tag in _REMINDERS if text.rstrip().endswith(">") else ():
        while (start := text.rfind(f"<{tag}>")) >= 0 and text.rstrip().endswith(f"</{tag}>"):
            text = text[:start].rstrip("\n")
    return Output(_WRAPPER.sub("", text.replace("\r\n", "\n")), failed)


def batched(output: Output, count: int) -> list[Output]:
    """One output for each file or command of a call that held several."""
    try:
        items = msgspec.json.decode(output.text or "", type=list[_Item] | _Item)
    except (msgspec.DecodeError, RecursionError):
        return [output] if count == 1 else [Output(None)] * count
    items = items if isinstance(items, list) else [items]
    found = [plain(item.result or item.error, failed=not item.success) for item in items]
    return found if len(found) == count else [Output(None)] * count


class _Item(msgspec.Struct):
    query: str
    success: bool
    result: str = ""
    error: str = ""


class _Metadata(msgspec.Struct):
    exit_code: int


class _Envelope(msgspec.Struct):
    output: str
    metadata: _Metadata


def of_command(output: Output) -> Output:
    """What a command printed, and its exit status."""
    if output.text is None:
        return output
    status: int | None
    try:
        envelope = msgspec.json.decode(output.text, type=_Envelope)
        text, status = envelope.output.replace("\r\n", "\n"), envelope.metadata.exit_code
    except (msgspec.DecodeError, RecursionError):
        header = match[0] if (match := _STATUS_HEADER.match(output.text)) else ""
        if "Process running with session" in header or _STILL_RUNNING.match(output.text):
            return replace(output, text=None)
        lines = output.text[len(header) :].split("\n")
        footer = _take_last(lines, _STATUS_FOOTER)
        codes = _STATUS.findall(f"{header}\n{footer}")
        text, status = "\n".join(lines), int(codes[-1]) if codes else None
    text = "" if _SILENCE.fullmatch(text.strip()) else _NOT_ITS_OWN.sub("", _COLOUR.sub("", text))
    return Output(text, output.failed or bool(status), status)


def view(text: str, first: int = 1, *, whole: bool = False) -> View:
    """What a tool for reading showed. Numbers in the margin, if there are any, override `first`."""
    preamble, marker, rest = text.partition(_PREAMBLE)
    notes, text = (preamble, rest) if marker and preamble.lstrip().startswith("IMPORTANT:") else ("", text)
    lines = uncut(text).removesuffix("\n").split("\n")[::-1] if text else []
    notes += _take_last(lines, _VIEW_HEADER)
    lines.reverse()
    while footer := _take_last(lines, _VIEW_FOOTER):
        notes += footer
        if lines[-1:] == [""]:
            lines.pop()
    total = _TOTAL.search(notes)
    margins = (":",) if "[File: " in notes else _MARGINS
    if numbered := next(filter(None, (unnumbered(lines, margin) for margin in margins)), None):
        first, lines = numbered
        # Several agents number the nothing after a file's last line end.
        lines = lines[:-1] if whole and not lines[-1] else lines
    return View(first, lines, int(total[total.lastindex or 1]) if total else None)


def unnumbered(lines: list[str], margin: str = "\t") -> tuple[int, list[str]] | None:
    """The first number and the bare lines, if every line has the next number in its margin."""
    start = _NUMBER.match(lines[0]) if lines else None
    if not start:
        return None
    bare = []
    for expected, line in enumerate(lines, int(start[1])):
        number = _NUMBER.match(line)
        rest = line[number.end() :] if number and int(number[1]) == expected else None
        if rest is None or not (rest.startswith(margin) or rest == margin.rstrip()):
            return None
        bare.append(rest[len(margin) :])
    return int(start[1]), bare


def uncut(text: str) -> str:
    """The whole lines before the place where an agent left out the middle of a long output."""
    cut = _CUT.search(text)
    return text[: text.rfind("\n", 0, cut.start()) + 1].rstrip("\n") if cut else text


def with_gaps(text: str) -> str:
    """The text with the runner's mark wherever an agent left out a part."""
    return _GAP.sub(GAP, text).removesuffix("</output_tail>") if _CUT.search(text) else text


def _take_last(lines: list[str], pattern: re.Pattern[str]) -> str:
    taken = []
    while lines and len(lines[-1]) < 1000 and pattern.fullmatch(lines[-1]):
        taken.append(lines.pop())
    return "\n".join(taken)
