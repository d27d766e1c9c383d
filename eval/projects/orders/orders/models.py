"""An order and its lines. Money is in cents."""

from dataclasses import dataclass, field


@dataclass
class Line:
    sku: str
    cents: int
    units: int = 1


@dataclass
class Order:
    number: int
    customer: str
    lines: list[Line] = field(default_factory=list)
    state: str = "open"
    coupon: str | None = None

    def unit_count(self):
        return sum(line.units for line in self.lines)
