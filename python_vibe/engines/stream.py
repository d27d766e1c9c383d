"""A reply as it arrives: passed on piece by piece, and ended at a stop string, a complete action or a loop."""

from python_vibe.engines.base import OnText, Request
from python_vibe.errors import UserError
from python_vibe.formats.protocol import ACTIONS, Action, ProtocolError, parse

# Far above any reply asked for, so only a server that ignores the length limit gets here.
MAX_REPLY_CHARACTERS = 1_000_000
# Each line has the reply parsed again. A longer one is left to end by itself, which gives the same first action.
_WATCHED_LINES = 500
# An action that ends in this many characters of one short unit over and over would only run on to the length limit.
_LOOP_CHARACTERS = 600
_LOOP_UNIT = 200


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
        self._line_start = 0
        self._lines_to_watch = _WATCHED_LINES if request.action else 0
        # What the lines before `_line_start` parse as.
        self._action: Action | None = None

    def add(self, piece: str) -> bool:
        """Take the next piece, and say whether the reply has ended."""
        self._text += piece
        if len(self._text) > MAX_REPLY_CHARACTERS:
            raise UserError(f"the reply ran past {MAX_REPLY_CHARACTERS:,} characters. Check the model's server.")
        if stops := [at for stop in self._request.stop if (at := self._text.find(stop, self._sent)) >= 0]:
            self._end(min(stops))
        while self._lines_to_watch and not self.ended and (newline := self._text.find("\n", self._line_start)) >= 0:
            self._take_line(newline)
        if self._request.action and not self.ended and _loops(self._text):
            self.ended = self.looped = True
        self._send(self._settled())
        return self.ended

    def finish(self) -> str:
        self._send(len(self._text))
        return self._text

    def _take_line(self, end: int) -> None:
        text, line = self._text[:end], self._text[self._line_start : end]
        action = _parsed(text)
        if action and line.strip() and all(_parsed(text + more) == action for more in ("\nmore", "\nmore\n```")):
            awaited = [label.lower() for label in _labels(action) if _parsed(f"{text}\n{label}: more") != action]
            if action == self._action and not any(label in line.lower() for label in awaited):
                self._end(self._line_start - 1)
            elif not awaited:
                self._end(end)
        self._action, self._line_start = action, end + 1
        self._lines_to_watch -= 1

    def _end(self, at: int) -> None:
        self._text, self.ended = self._text[: max(at, self._sent)], True

    def _settled(self) -> int:
        """How much of the text no later piece can cut off."""
        held = (size for stop in self._request.stop for size in range(len(stop)) if self._text.endswith(stop[:size]))
        end = len(self._text) - max(held, default=0)
        return min(end, self._line_start - 1) if self._action and self._lines_to_watch else end

    def _send(self, end: int) -> None:
        if end > self._sent:
            piece, self._sent = self._text[self._sent : end], end
            if self._on_text and piece:
                self._on_text(piece)


def _loops(text: str) -> bool:
    tail = text[-_LOOP_CHARACTERS:]
    unit = tail.find(tail[:-_LOOP_UNIT], 1) if len(tail) == _LOOP_CHARACTERS else -1
    return unit > 0 and tail[unit:] == tail[:-unit]


def _parsed(text: str) -> Action | None:
    try:
        return parse(text)
    except ProtocolError:
        return None


def _labels(action: Action) -> set[str]:
    """An action's fields, less those that belong only to another of its forms."""
    signature = ACTIONS[action.name]
    return set(signature.fields).difference(*signature.required).union(action.fields)
