"""Conversions between units."""

COMPASS_POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]


def to_fahrenheit(celsius):
    return celsius * 9 / 5 + 32


def knots_from_kmh(speed):
    return round(speed / 1.852, 1)


def compass_point(degrees):
    sector = int((degrees % 360 + 22.5) // 45)
    return COMPASS_POINTS[sector % 8]
