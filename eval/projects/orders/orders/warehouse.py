"""Stock on the shelves, as a dict of units by SKU."""


class OutOfStock(Exception):
    pass


def can_supply(shelves, line):
    """Whether the shelves hold at least as many units as the line asks for."""
    return shelves.get(line.sku, 0) >= line.units


def reserve_stock(shelves, order):
    """Take an order's units off the shelves: all of them, or none."""
    for line in order.lines:
        if not can_supply(shelves, line):
            raise OutOfStock(line.sku)
    for line in order.lines:
        shelves[line.sku] -= line.units
