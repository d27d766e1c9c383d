"""A customer's basket."""

from shop.pricing import add_tax, line_total
from shop.shipping import parcel_weight, shipping_fee

MAX_LINES = 50


class BasketFull(Exception):
    pass


class Basket:
    def __init__(self):
        self.items = []

    def add_item(self, sku, price, grams, quantity=1):
        if len(self.items) >= MAX_LINES:
            raise BasketFull(sku)
        self.items.append({"sku": sku, "price": price, "grams": grams, "quantity": quantity})

    def amount_due(self):
        subtotal = sum(line_total(item["price"], item["quantity"]) for item in self.items)
        postage = shipping_fee(subtotal, parcel_weight(self.items))
        return add_tax(subtotal) + postage
