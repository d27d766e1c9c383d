"""Prices, in cents."""

TAX_PERCENT = 19
BULK_THRESHOLD = 12
CURRENCY = "EUR"


def line_total(unit_price, quantity):
    gross = unit_price * quantity
    if quantity >= BULK_THRESHOLD:
        return gross - gross // 10
    return gross


def add_tax(amount):
    tax = amount * TAX_PERCENT // 100
    return amount + tax


def format_price(cents):
    euros, remainder = divmod(cents, 100)
    return f"{euros}.{remainder:02d} {CURRENCY}"
