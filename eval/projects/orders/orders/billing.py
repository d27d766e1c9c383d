"""What a customer owes."""

COUPONS = {"WELCOME": 10, "STAFF": 30}


def goods_value(order):
    return sum(line.cents * line.units for line in order.lines)


def coupon_saving(order):
    """The coupon's percentage of the goods' value. An unknown coupon saves nothing."""
    percent = COUPONS.get(order.coupon, 0)
    return goods_value(order) * percent // 100


def invoice_total(order, handling=250):
    return goods_value(order) - coupon_saving(order) + handling
