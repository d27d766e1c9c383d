"""One trace into rows that fit max_length in the base model's own tokens."""

from collections import Counter
from collections.abc import Callable, Iterator
from hashlib import blake2b

from python_vibe.formats.context import CountTokens, size
from python_vibe.formats.prompt import Turn
from python_vibe.formats.trace import Trace
from training.dataset import native, recorded
from training.dataset.counting import TokenCounter
from training.dataset.stats import Size, Stats, Unusable
from training.dataset.task_windows import task_windows
from training.dataset.translate.conversation import translated_turns
from training.dataset.windows import PAST_THE_LIMIT, is_target, windows
from training.examples import Row, RowError
from training.recipe import Data

TOO_LONG = "no turn fits max_length"
NOTHING = "nothing to learn from"
MakeRow = Callable[[list[Turn]], Row]
Cut = Callable[[list[Turn], int, CountTokens, Counter[str]], Iterator[list[Turn]]]


class RowMaker:
    def __init__(self, counter: TokenCounter, stats: Stats, data: Data) -> None:
        """`data.notes` is taken as off unless it is true: see `selection.keeps_notes`."""
        self._data = data
        self._counter = counter
        self._stats = stats
        self._learned: set[bytes] = set()
        if stats.style == "native":
            native.check_template(counter.tokenizer)

    def rows(self, trace: Trace) -> list[tuple[Row, Size]]:
        no_loss: Counter[str] = Counter()
        count = self._counter.count
        make_row: MakeRow = _plain_row
        cut: Cut = windows
        if recorded.is_plain(trace):
            turns = recorded.plain_turns(trace, no_loss)
            if size(turns, count) > self._stats.max_length:
                raise Unusable(TOO_LONG)
        elif self._stats.style == "native":
            turns = native.stand_ins(trace, self._stats.max_length, count, no_loss)
            make_row = native.row_maker(trace, count)
        elif trace.source in recorded.SOURCES:
            turns = recorded.recorded_turns(trace, no_loss, notes=self._data.notes is True)
        else:
            turns = translated_turns(trace, self._stats, no_loss, self._data)
            cut = task_windows
        self._skip_replayed(trace, turns, no_loss)
        if not any(map(is_target, turns)):
            raise Unusable(NOTHING)
        rows = self._fitted(turns, cut, make_row, count, no_loss)
        for reason, number in no_loss.items():
            self._stats.no_loss[reason] += number
        return rows

    def _skip_replayed(self, trace: Trace, turns: list[Turn], no_loss: Counter[str]) -> None:
        """A fork, or a session collected again after it grew, repeats turns that are already targets."""
        if trace.source in recorded.SOURCES:
            return
        so_far = blake2b((trace.session or trace.id).encode(), digest_size=12)
        for turn in turns:
            so_far.update(turn["content"].encode())
            if is_target(turn):
                if so_far.digest() in self._learned:
                    turn["weight"] = 0
                    no_loss["repeated by a fork or a copy"] += 1
                self._learned.add(so_far.digest())

    def _fitted(
        self, turns: list[Turn], cut: Cut, make_row: MakeRow, count: CountTokens, no_loss: Counter[str]
    ) -> list[tuple[Row, Size]]:
        """The context policy estimates what a chat template adds. Where it adds more, try again with less room."""
        limit = most = self._stats.max_length
        while limit > 0:
            skipped: Counter[str] = Counter()
            rows = []
            for row in map(make_row, cut(turns, limit, count, skipped)):
                rows.append((row, self._size(row)))
                if (length := rows[-1][1].tokens) > most:
                    limit = min(limit * most // length, limit - most // 16)
                    break
            else:
                if not rows:
                    raise Unusable(TOO_LONG if PAST_THE_LIMIT in skipped else NOTHING)
                no_loss.update(skipped)
                return rows
        raise Unusable(TOO_LONG)

    def _size(self, row: Row) -> Size:
        try:
            return self._counter.size(row)
        except RowError:
            raise Unusable("rejected by the base model's chat template") from None


def _plain_row(turns: list[Turn]) -> Row:
    """Every assistant turn states its weight, so that `datasets` infers one schema from any part of any split."""
    return {"messages": [{**turn, "weight": 1} if is_target(turn) else dict(turn) for turn in turns]}
