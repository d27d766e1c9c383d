"""Seeing through escapes, colour codes, percent-encoding and base64, by scanning a decoded copy too."""

import binascii
import html
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from python_vibe.secrets.scanner import EDGE, Finding, Rule, Scanner, Span, compiled, merge
from python_vibe.secrets.spacing import UNSEEN, Plain

# JSON in a string in JSON, percent-encoded, is three layers.
_LAYERS = 6
_ESCAPE = (
    rf"([{UNSEEN}]|"
    r"\x1b(?:\[[\d;?]{0,40}[A-Za-z]|\(B)|\\(?:(?:e|033|x1[bB]|u001[bB])\[[\d;]{0,40}[mK]|[nrt\"'/\\]"
    r"|u[0-9a-fA-F]{4}|x(?:[2-7][0-9a-fA-F]|[aA]0))|%(?:[2-7][0-9a-fA-F]|0[9ADad])"
    r"|&(?:quot|amp|apos|lt|gt|nbsp|#160|#\d\d|#x(?:[2-7]\w|0?[AaDd]));)"
)
_ESCAPE_MARKS = "\\\x1b%&" + UNSEEN
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
# Three ASCII characters in base64. Random text passes one time in ten.
_ASCII_QUAD = "[CDI-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/_-]"
_BLOB = r"(?<![\w+/-]{24})(?:[\w+/]{60,76}\n[ \t]{0,24}(?=[\w+/]{60}|[\w+/]+=*(?:[\n\0]|$)))*[\w+/-]+={0,2}"
# A blob is read from its first line only, so that no part is decoded many times.
_EARLIER_LINE = r"[ \t]{0,24}\n[\w+/]{60}"


class Detector:
    """Applies rules to a text as it stands and as it reads once decoded."""

    def __init__(self, groups: Sequence[Sequence[Rule]]) -> None:
        base64 = Rule("base64", rf"\b{_ASCII_QUAD * 4}", self._read_base64)
        self._scanner = Scanner([*groups[:-1], [*groups[-1], base64]])
        # Each layer of escapes meets a blob again, so nested blobs would otherwise take exponential time.
        self._hides_finding = lru_cache(maxsize=32)(lambda blob: bool(self.find(from_base64(blob))))

    def find(self, text: str) -> list[Finding]:
        """In order and without overlap."""
        return list(map(Finding._make, merge(self._find(text, _LAYERS))))

    def find_in_copy(self, plain: Plain) -> list[Finding]:
        """The same for a caller that has the plain copy already, and wants places in it."""
        return list(map(Finding._make, merge(self._find_in_both(plain, _LAYERS))))

    def _find(self, text: str, layers: int) -> list[Finding]:
        plain = Plain(text)
        return [Finding(rule, *plain.in_original(*span)) for rule, *span in self._find_in_both(plain, layers)]

    def _find_in_both(self, plain: Plain, layers: int) -> list[Finding]:
        """What the copy shows, and any value that it has broken up so that no part is found."""
        findings = self._find_in_plain(plain.text, layers)
        if plain.ambiguous:
            spans = merge(findings)
            for rule, *span in self._scanner.scan(plain.ambiguous):
                start, end = map(plain.in_copy, span)
                following = bisect_right(spans, start, key=lambda found: found[2])
                if following == len(spans) or spans[following][1] >= end:
                    findings.append(Finding(rule, start, end))
        return findings

    def _find_in_plain(self, text: str, layers: int) -> list[Finding]:
        findings = self._scanner.scan(text)
        lines = _escaped_lines(text) if layers else []
        if not lines:
            return findings
        # Each part of the copy comes from a part of the text: even ones unchanged, odd ones from an escape or a gap.
        parts: list[str] = []
        sizes: list[int] = []
        for (start, end), (following, _) in zip(lines, [*lines[1:], (len(text), 0)], strict=True):
            split = compiled(_ESCAPE).split(text[start:end])
            sizes += (*map(len, split), following - end)
            split[1::2] = map(_decoded, split[1::2])
            parts += (*split, f"{EDGE}\n{EDGE}" if following > end else "")
        hidden = self._find("".join(parts), layers - 1)
        return [*findings, *_mapped_back(hidden, parts, sizes, lines[0][0])] if hidden else findings

    def _read_base64(self, text: str, at: int) -> list[Span]:
        if compiled(_EARLIER_LINE).match(text[max(at - 86, 0) : at][::-1]):
            return []
        blob = compiled(_BLOB).match(text, at)
        return [blob.span()] if blob and self._hides_finding(blob[0]) else []


def unescaped(text: str) -> str:
    """With one layer of escapes undone."""
    return compiled(_ESCAPE).sub(lambda escape: _decoded(escape[0]), text)


def from_base64(blob: str) -> str:
    """The text in either base64 alphabet, whole or cut short. Empty if it holds none."""
    digits = compiled(r"\s+|=+$").sub("", blob).replace("-", "+").replace("_", "/")
    try:
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + "==").decode(errors="replace")
    except ValueError:
        return ""


@lru_cache(maxsize=1024)
def _decoded(escape: str) -> str:
    if escape[0] in "\x1b" + UNSEEN or "[" in escape:
        return ""
    if escape[0] == "&":
        return html.unescape(escape)
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    return chr(int(escape.lstrip("%\\ux"), 16))


def _escaped_lines(text: str) -> list[Span]:
    escape_at = compiled(_ESCAPE).match
    lines = set()
    for mark in _ESCAPE_MARKS:
        at = text.find(mark)
        while at >= 0:
            end = at + 1
            if escape_at(text, at):
                start, end = _line_at(text, at)
                lines.add((start, end))
                if mark == "\x1b":  # a name may be in colour and its value, on the next line, not
                    lines.update((_line_at(text, max(start - 1, 0)), _line_at(text, min(end, len(text) - 1))))
            at = text.find(mark, end)
    return sorted(lines)


def _line_at(text: str, at: int) -> Span:
    return text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)


def _mapped_back(findings: list[Finding], parts: list[str], sizes: list[int], origin: int) -> Iterator[Finding]:
    in_copy = [0, *accumulate(map(len, parts))]
    in_text = list(accumulate(sizes, initial=origin))
    for rule, start, end in findings:
        first, last = bisect_right(in_copy, start) - 1, bisect_right(in_copy, end - 1) - 1
        yield Finding(
            rule,
            in_text[first] + (0 if first % 2 else start - in_copy[first]),
            in_text[last + 1] if last % 2 else in_text[last] + end - in_copy[last],
        )
