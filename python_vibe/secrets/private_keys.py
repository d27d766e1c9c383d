"""Private keys, found line by line, so that line numbers, quotes and comment marks around the lines stay."""

from collections.abc import Iterable, Iterator

from python_vibe.secrets.scanner import Rule, Span, compiled, pattern_rule
from python_vibe.secrets.values import is_random, wordiness

_LABEL = r"[ +][A-Z0-9 +-]{0,30}(?:PRIVATE[ +]KEY|SECRET KEY|OpenVPN Static key|OpenVPN tls-crypt-v2 client key)"
# How the base64 of a key starts when its armour is missing: OpenSSH, PKCS#1, PKCS#8, EC and Ed25519.
_OPENING = (
    r"\b(?:b3BlbnNzaC1rZXktdjE|MII[\w+/]{3}IBA(?:AK|AJB|DANBg)|M(?:Hc|HQ)CAQEE|MIG[HE]AgEAMB|MIGkAgEBBD"
    r"|MC4CAQAwBQYDK2V)"
)
_SKIPPED = r"\\{1,8}[nrt]|\x1b\[[\d;]*[mK]|%[0-9A-F]{2}|Proc-Type: 4,ENCRYPTED|DEK-Info: [\w,-]+"
_RUN = rf"{_SKIPPED}|([A-Za-z0-9+/]{{20,}}={{0,2}})"
_WORD = rf"{_SKIPPED}|&#\w+;|(?<![._])([A-Za-z0-9+/=]++)(?![_]|\.\w)|[\w+/=]+"
_LONGEST_KEY = 16_000
# Room between two lines for a line number, a file name or a time stamp, and before the first for headers.
_LINE_GAP, _HEADER_GAP = 160, 400


def private_key_rules() -> list[Rule]:
    field = r"[\"'\0](?:d|p|q|dp|dq|qi|k)[\"'\0]: ?[\"'\0]|<(?:D|P|Q|DP|DQ|InverseQ)>"
    return [
        Rule("private-key", rf"BEGIN{_LABEL}|Private-Lines: \d", _read_after_armour),
        Rule("private-key", rf"END{_LABEL}", _read_before_armour),
        Rule("private-key", _OPENING, lambda text, at: _read_body(text, at, 0)),
        pattern_rule("private-key", rf"(?:{field})[\w+/-]{{8}}", rf"(?:{field})([\w+/-]{{42,}}=*)", _is_key_line),
    ]


def _read_after_armour(text: str, at: int) -> list[Span]:
    armour = compiled(r"Private-Lines: \d+|[A-Z][\w +-]{10,70}?(?i:key)(?:[ +]BLOCK| V1)? ?-*").match(text, at)
    if not armour:
        return []
    return _read_body(text, armour.end(), _HEADER_GAP)


def _read_body(text: str, start: int, first_gap: int) -> list[Span]:
    closing = compiled("-?---- ?(?:END|BEGIN)|Private-(?:MAC|Lines)").search(text, start, start + _LONGEST_KEY)
    stop = closing.start() if closing else start + _LONGEST_KEY
    # Once a key has begun, all up to its end is the key, however much a log puts between two lines.
    gap = _LONGEST_KEY if closing and closing[0].endswith("END") else _LINE_GAP
    lines = _chain(_runs(text, start, stop), start, first_gap, gap)
    if not lines and "REDACTED_" in text[start : min(stop, start + first_gap + _LINE_GAP)]:
        return []
    last = lines[-1][1] if lines else start
    closed = closing is not None and stop - last < _LINE_GAP
    if (
        closing
        and not lines
        and compiled(r"(?:\s+[A-Za-z0-9+/=]{8,19}){4,}\s+[\w+/=]*\s*").fullmatch(text, start, stop)
    ):
        return [word.span() for word in compiled(r"\S+").finditer(text, start, stop)]
    margin = text[lines[-2][1] if len(lines) > 1 else start : lines[-1][0]] if lines else ""
    lines += _tail(text, last, min(stop, last + _LINE_GAP), margin, sure=closed and bool(lines))
    in_diff = len(lines) > 1 and all(text[begin] == "+" for begin, _ in lines[1:])
    return [(begin + (in_diff and text[begin] == "+"), end) for begin, end in lines]


def _read_before_armour(text: str, at: int) -> list[Span]:
    """The end of a key whose start is cut off."""
    stop = at - len(compiled("-* ?$").findall(text[max(at - 6, 0) : at])[0])
    earliest = max(stop - _LONGEST_KEY, 0)
    start = max(
        text.rfind(" KEY", earliest, stop),
        text.rfind("--END", earliest, stop),
        text.rfind("END ", earliest, stop),
        earliest,
    )
    backwards = [(-end, -begin) for begin, end in reversed(list(_runs(text, start, stop)))]
    lines = _chain(backwards, -stop, _LINE_GAP, _LINE_GAP)
    return _read_body(text, -lines[-1][1], 0) if lines else []


def _runs(text: str, start: int, stop: int) -> Iterator[Span]:
    return (run.span(1) for run in compiled(_RUN).finditer(text, start, stop) if run[1] and _is_key_line(run[1]))


def _is_key_line(run: str) -> bool:
    if compiled("[0-9a-f]+").fullmatch(run):
        return len(run) == 32  # a line of an OpenVPN key; other lengths are hashes
    return "REDACTED" not in run and len(set(run)) > 2 and (wordiness(run) < 0.7 or "AAAA" in run)


def _chain(runs: Iterable[Span], position: int, gap: int, later_gap: int) -> list[Span]:
    """The first runs that follow each other closely."""
    lines = []
    for start, end in runs:
        if start - position > gap:
            break
        lines.append((start, end))
        position, gap = end, later_gap
    return lines


def _tail(text: str, start: int, stop: int, margin: str, *, sure: bool) -> list[Span]:
    """A last line that is short or cut off. `margin` is what stands between two lines, and is no part of the key.

    Unless `sure`, it must be on the next line and look like base64.
    """
    spans = []
    for word in compiled(_WORD).finditer(text, start, stop):
        value = word[1]
        if not value or value in margin or compiled(r"[+/]*\d*Z?|\d\dT\d\d").fullmatch(value):
            continue
        irregular = (len(value) >= 6 and is_random(value)) or (len(value) >= 4 and value.endswith("="))
        if sure:
            found = irregular or len(value) <= 4 or not compiled("[A-Z]?[a-z]+").fullmatch(value)
        else:
            found = irregular and text.count("\n", start, word.start()) <= 1
        if found:
            spans.append(word.span(1))
    return spans
