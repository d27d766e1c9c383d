import pytest

from python_vibe.project.definitions import merged
from python_vibe.project.rules import Mistake

SOURCE = '''\
import os

LIMIT = 3


class Box(Base):
    kind = "box"

    @property
    def size(self):
        """The size.

        In litres.
        """
        return 1

    def name(self):
        return "box"


class Bag:
    def name(self):
        return "bag"


def pack(items):
    first = items[0]
    return first
'''


def merge(code, shown=""):
    return merged("a.py", SOURCE, code, {line.strip() for line in shown.split("\n")})


@pytest.mark.parametrize(
    "code",
    [
        "def size(self):\n    return 2",
        "    def size(self):\n        return 2",
        "def size(self):\n        return 2",
        '@property\ndef size(self):\n    """The size."""\n    return 2',
        "class Box:\n    def size(self):\n        return 2",
        "import os\n\nclass Box(Base):\n    ...\n\n    @property\n    def size(self):\n        return 2",
    ],
)
def test_a_method_goes_back_in_its_class_with_its_decorator_and_docstring(code):
    assert merge(code) == SOURCE.replace("return 1", "return 2")


def test_new_helpers_values_and_needed_imports_come_along():
    code = (
        "import re\nLIMIT = 4\ndef pack(items):\n    return _one(items)\ndef _one(items):\n    return re.escape(items)"
    )
    expected = SOURCE.replace("os\n", "os\nimport re\n").replace("= 3", "= 4").partition("    first")[0]
    assert merge(code) == f"{expected}    return _one(items)\n\n\ndef _one(items):\n    return re.escape(items)\n"


def test_of_two_with_one_name_the_one_that_was_shown_is_meant():
    code = 'def name(self):\n    return "sack"'
    assert merge(code, 'def name(self):\nreturn "bag"') == SOURCE.replace('"bag"', '"sack"')
    with pytest.raises(Mistake, match=r"lines 17, 22. Use patch"):
        merge(code)


def test_a_function_that_takes_a_class_is_not_taken_for_a_method():
    assert merged("a.py", "def f(cls):\n    pass\n", "def f(cls):\n    ...", set()) == "def f(cls):\n    ...\n"


def test_the_unseen_end_of_a_function_is_not_dropped():
    with pytest.raises(Mistake, match=r"(?s)only part of pack.*return first"):
        merge("def pack(items):\n    first = items[1]", "def pack(items):\nfirst = items[0]")


def test_a_string_keeps_its_lines_when_its_method_is_indented():
    assert "        return '''a\nb'''\n" in merge("def size(self):\n    return '''a\nb'''")
