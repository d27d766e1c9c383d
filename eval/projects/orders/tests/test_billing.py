from orders.billing import goods_value, invoice_total
from orders.models import Line, Order


def test_goods_value():
    assert goods_value(Order(1, "ada", [Line("pen", 150, 4), Line("ink", 400)])) == 1000


def test_invoice_with_coupon():
    assert invoice_total(Order(2, "bo", [Line("pad", 2000)], coupon="WELCOME")) == 2050
