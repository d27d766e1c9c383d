"""A copy of a text with plain line ends and spaces, so that no rule needs to know any others."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import accumulate

from python_vibe.secrets.scanner import Span, compiled

# These may also be part of a value, as \x85 is in UTF-8 that was read as Latin-1.
_RARE_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_SPACES = "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
# Spaces of no width, the soft hyphen, and the marks of direction that come along with a copied path or phone number.
UNSEEN = "\xad\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff"
# Beside a line feed, a carriage return ends no line of its own. Terminals double it, and `git diff` colours it.
_IDLE_RETURN = r"\r(?:(?<=\n\r)|(?=(?:\r|\x1b\[[\d;]{0,40}[mK]){0,8}\n))"
# Between two letters an unseen mark may part two words or break one, so it stays, and the detector tries both.
_IDLE_EITHER = rf"[\r{UNSEEN}](?:(?<=\r){_IDLE_RETURN[2:]}|(?<!\r)(?!(?<=\w.)\w))"
_COMMON = b"\0\t\n" + bytes(range(32, 127))


class Plain:
    def __init__(self, original: str) -> None:
        text, rare = original, _rare_characters(original)
        # For each character left out, its place in the copy.
        self._gaps = array("q")
        unseen = any(character in rare for character in UNSEEN)
        if unseen or "\r" in rare:
            parts = compiled(_IDLE_EITHER if unseen else _IDLE_RETURN).split(text)
            self._gaps.extend(accumulate(map(len, parts[:-1])))
            text = "".join(parts)
            del parts
        for characters, plain in (("\r" + _RARE_LINE_ENDS, "\n"), (_SPACES, " ")):
            for character in filter(rare.__contains__, characters):
                text = text.replace(character, plain)
        self.text, self.differs = text, text != original
        # The original, if it has a second reading.
        self.ambiguous = original if any(character in rare for character in _RARE_LINE_ENDS) else ""

    def in_original(self, start: int, end: int) -> Span:
        return start + bisect_right(self._gaps, start), end + bisect_left(self._gaps, end)

    def in_copy(self, position: int) -> int:
        return position - bisect_left(range(len(self._gaps)), position, key=lambda gap: self._gaps[gap] + gap)


def _rare_characters(text: str) -> str:
    """Beyond ASCII, it is quicker to set these apart once than to search the whole text for each."""
    return text if text.isascii() else text.encode(errors="replace").translate(None, _COMMON).decode()
