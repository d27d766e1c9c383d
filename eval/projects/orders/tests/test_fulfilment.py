from orders.models import Line, Order
from orders.workflow import confirm_order, page_of


def test_last_units_can_be_sold():
    shelves = {"pen": 3}
    confirm_order(Order(1, "ada", [Line("pen", 150, 3)]), shelves)
    assert shelves == {"pen": 0}


def test_first_page():
    assert page_of(list(range(50)), 1)[0] == 0
