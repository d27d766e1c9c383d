"""Parsing and smoothing what the sensor sends."""

from dataclasses import dataclass

SMOOTHING = 0.25
FROST_BELOW = 2


@dataclass
class Reading:
    temperature: float
    humidity: float


class FrameError(ValueError):
    """The sensor sent a line that makes no sense."""


def parse_frame(frame):
    fields = frame.strip().split(";")
    if len(fields) != 2:
        raise FrameError(frame)
    return Reading(float(fields[0]), float(fields[1]))


def smooth_series(values):
    level = values[0]
    smoothed = []
    for value in values:
        level += SMOOTHING * (value - level)
        smoothed.append(level)
    return smoothed


def frost_warning(readings):
    coldest = min(reading.temperature for reading in readings)
    return coldest < FROST_BELOW
