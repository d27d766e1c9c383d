"""A reply as it arrives: passed on piece by piece, and ended at a stop string or a loop."""

from python_vibe.engines.base import OnText, Request
from python_vibe.errors import UserError

# Far above any reply asked for, so only a server that ignores the length limit gets here.
MAX_REPLY_CHARACTERS = 1_000_000
# An action that ends in this many characters of one short unit over and over would only run on to the length limit.
_LOOP_CHARACTERS = 600
_LOOP_UNIT = 200
_HEADING = "\nAction: "


class Stream:
    """What reaches `on_text` adds up to exactly the text that `finish` returns."""

    def __init__(self, request: Request, on_text: OnText | None) -> None:
        self.ended = False
        # Such a reply counts as cut off.
        self.looped = False
        self._request = request
        self._on_text = on_text
        self._text = ""
        self._sent = 0
        # Where the last action began, the text of the one before it, and each pair of neighbours so far.
        self._action_start = 0
        self._previous = ""
        self._pairs: set[tuple[str, str]] = set()

    def add(self, piece: str) -> bool:
        """Take the next piece, and say whether the reply has ended."""
        self._text += piece
        if len(self._text) > MAX_REPLY_CHARACTERS:
            raise UserError(f"the reply ran past {MAX_REPLY_CHARACTERS:,} characters. Check the model's server.")
        if stops := [at for stop in self._request.stop if (at := self._text.find(stop, self._sent)) >= 0]:
            self._end(min(stops))
        if self._request.action and not self.ended and (_loops(self._text) or self._cycles(len(piece))):
            self.ended = self.looped = True
        self._send(self._settled())
        return self.ended

    def finish(self) -> str:
        self._send(len(self._text))
        return self._text

    def _cycles(self, added: int) -> bool:
        """Whether two actions have followed each other, word for word, a second time."""
        at = max(self._action_start, len(self._text) - added - len(_HEADING))
        while (at := self._text.find(_HEADING, at + 1)) >= 0:
            pair = self._previous, self._text[self._action_start : at].strip()
            if pair in self._pairs:
                return True
            self._pairs.add(pair)
            self._action_start, self._previous = at, pair[1]
        return False

    def _end(self, at: int) -> None:
        self._text, self.ended = self._text[: max(at, self._sent)], True

    def _settled(self) -> int:
        """How much of the text no later piece can cut off."""
        held = (size for stop in self._request.stop for size in range(len(stop)) if self._text.endswith(stop[:size]))
        return len(self._text) - max(held, default=0)

    def _send(self, end: int) -> None:
        if end > self._sent:
            piece, self._sent = self._text[self._sent : end], end
            if self._on_text and piece:
                self._on_text(piece)


def _loops(text: str) -> bool:
    tail = text[-_LOOP_CHARACTERS:]
    unit = tail.find(tail[:-_LOOP_UNIT], 1) if len(tail) == _LOOP_CHARACTERS else -1
    return unit > 0 and tail[unit:] == tail[:-unit]
