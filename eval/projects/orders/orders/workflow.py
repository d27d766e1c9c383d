"""Moving orders from one state to the next."""

from orders.warehouse import reserve_stock

PAGE_LENGTH = 20


def confirm_order(order, shelves):
    reserve_stock(shelves, order)
    order.state = "confirmed"


def may_cancel(order):
    """An order can be cancelled while it is open or confirmed."""
    return order.state == "open" or order.state == "confirmed"


def page_of(orders, page):
    """Pages are numbered from 1."""
    start = (page - 1) * PAGE_LENGTH
    return orders[start : start + PAGE_LENGTH]
