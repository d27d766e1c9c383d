"""Figures for the accountants."""

from collections import Counter

from orders.billing import invoice_total

PAGE_LENGTH = 500


def takings(orders):
    """The total of the orders that were not cancelled."""
    return sum(invoice_total(order) for order in orders if order.state != "cancelled")


def best_customer(orders):
    counts = Counter(order.customer for order in orders)
    return counts.most_common(1)[0][0]
