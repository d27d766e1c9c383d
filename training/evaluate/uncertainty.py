"""95% confidence intervals, and the test of whether one model's lead over another is more than noise."""

import math
import statistics
from collections.abc import Iterable, Sequence

import msgspec

SIGNIFICANCE = 0.05
_Z = statistics.NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
# Student's t for 1 to 4 degrees of freedom. Beyond them, its series in 1/n is good to half a percent.
_T = (12.706, 4.303, 3.182, 2.776)


class Rate(msgspec.Struct, frozen=True):
    count: int
    total: int
    low: float
    high: float

    @property
    def percent(self) -> str:
        return f"{self.count / self.total:.0%} ({100 * self.low:.0f}-{100 * self.high:.0f})" if self.total else "-"

    def __str__(self) -> str:
        return f"{self.count}/{self.total} {self.percent}" if self.total else "-"


class Mean(msgspec.Struct, frozen=True):
    mean: float
    # None for a single value.
    low: float | None
    high: float | None

    def __str__(self) -> str:
        digits = 0 if self.mean >= 20 else 1
        spread = "" if self.high is None else f" ({self.low:.{digits}f}-{self.high:.{digits}f})"
        return f"{self.mean:.{digits}f}{spread}"


def rate(count: int, total: int) -> Rate:
    """With Wilson's interval, which stays sound for few tasks and at 0% and 100%."""
    centre, scale = count + _Z**2 / 2, total + _Z**2
    spread = _Z * math.sqrt(count * (total - count) / max(total, 1) + _Z**2 / 4)
    return Rate(count, total, round(max(centre - spread, 0) / scale, 4), round((centre + spread) / scale, 4))


def share(flags: Iterable[bool | None]) -> Rate:
    counted = [flag for flag in flags if flag is not None]
    return rate(sum(counted), len(counted))


def mean(values: Sequence[float]) -> Mean:
    """With Student's interval, cut off at zero."""
    centre, freedom = statistics.fmean(values), len(values) - 1
    if not freedom:
        return Mean(round(centre, 3), None, None)
    series = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    spread = (_T[freedom - 1] if freedom <= len(_T) else series) * statistics.stdev(values) / math.sqrt(len(values))
    return Mean(round(centre, 3), round(max(centre - spread, 0), 3), round(centre + spread, 3))


def beyond_noise(pairs: Iterable[tuple[bool, bool]]) -> bool:
    """Whether the first of each pair is true more often: a one-sided sign test on the pairs that differ."""
    firsts = [first for first, second in pairs if first != second]
    as_extreme = sum(math.comb(len(firsts), wins) for wins in range(sum(firsts), len(firsts) + 1))
    return as_extreme / 2 ** len(firsts) < SIGNIFICANCE
