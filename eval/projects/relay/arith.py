"""Arithmetic for the traffic counters."""


def add(a, b):
    return a + b


def subtract(a, b):
    return a - b


def percent_of(part, whole):
    return 100 * part / whole if whole else 0.0
