"""A run's losses, laid out as a chart."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import msgspec

from python_vibe.errors import UserError

WIDTH, HEIGHT = 800, 260
MAX_POINTS = 200
Point = tuple[float, float]


class Logged(msgspec.Struct):
    step: int
    loss: float | None = None
    valid_loss: float | None = None


@dataclass(frozen=True)
class Chart:
    """Places are in pixels from the top left corner. The loss is on a logarithmic scale."""

    train: list[Point]
    valid: list[Point]
    steps: dict[float, str]
    losses: dict[float, str]
    width: int = WIDTH
    height: int = HEIGHT


def loss_chart(path: Path) -> Chart | None:
    lines = _read(path)
    train = _thinned([(line.step, line.loss) for line in lines if line.loss])
    valid: list[Point] = [(line.step, line.valid_loss) for line in lines if line.valid_loss]
    if not train + valid:
        return None
    last = max(1, *(line.step for line in lines))
    low, high = (pick(math.log10(loss) for _, loss in train + valid) for pick in (min, max))
    low, high = low - 0.2, high + 0.2

    def place(point: Point) -> Point:
        return round(WIDTH * point[0] / last, 1), round(HEIGHT * (high - math.log10(point[1])) / (high - low), 1)

    stride = int(next(tick for tick in _round_numbers(0, 12) if tick * 8 >= last))
    ticks = [tick for tick in _round_numbers(math.floor(low), math.ceil(high)) if low <= math.log10(tick) <= high]
    return Chart(
        train=list(map(place, train)),
        valid=list(map(place, valid)),
        steps={place((step, 1))[0]: f"{step:,}" for step in range(0, last + 1, stride)},
        losses={place((0, tick))[1]: f"{tick:g}" for tick in ticks[:: len(ticks) // 12 + 1]},
    )


def _read(path: Path) -> list[Logged]:
    """A run that is still going, or was killed, may have left half a line at the end."""
    whole = path.read_bytes().rpartition(b"\n")[0] if path.is_file() else b""
    try:
        return msgspec.json.Decoder(Logged).decode_lines(whole)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or remove it.") from None


def _thinned(points: list[Point]) -> list[Point]:
    size = math.ceil(len(points) / MAX_POINTS) or 1
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [(fmean(step for step, _ in group), fmean(loss for _, loss in group)) for group in groups]


def _round_numbers(first_power: int, last_power: int) -> list[float]:
    return [digit * 10.0**power for power in range(first_power, last_power + 1) for digit in (1, 2, 5)]
