import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.project.patching import append, replace
from python_vibe.project.rules import Refused

SOURCE = """\
max = 10
rate = 1.5


def total(items):
    result = 0

    for item in items:
        result += item
    return result
"""
LOOP = "    for item in items:\n        result += item\n"
GUARDED = "    for item in items:\n        if item:\n            result += item\n"


@pytest.mark.parametrize(
    ("find", "new", "old_text", "new_text"),
    [
        ("    return result", "    return -result", "return result", "return -result"),
        ("return result", "return -result", "return result", "return -result"),
        ("return result", "    return -result", "return result", "return -result"),
        ("    return result", "return -result", "return result", "return -result"),
        ("+= item", "-= item", "+= item", "-= item"),
        ("  result  +=  item ", "  result -= item", "+= item", "-= item"),
        ("rate = 1.5", "", "rate = 1.5\n", ""),
        ("rate = 1.5\n", "rate = 2\n", "1.5", "2"),
        (
            "    result = 0\n    for item in items:",
            "    result = 1\n    for item in items:",
            "0\n\n    for",
            "1\n    for",
        ),
        (
            "for item in items:\n    result += item",
            "for item in items:\n    if item:\n        result += item",
            LOOP,
            GUARDED,
        ),
        (LOOP.strip(), GUARDED.strip(), LOOP, GUARDED),
        ("for item in items:\nresult += item", "for item in items:\nresult -= item", "+=", "-="),
        ("result += item", "if item:\n    result += item", LOOP, GUARDED),
        (
            "return result",
            "if items:\n        return 1\n    return 0",
            "return result",
            "if items:\n        return 1\n    return 0",
        ),
        ("    return result", "        return result", "    return result", "        return result"),
    ],
)
def test_a_patch_lands_despite_slips_of_white_space(find, new, old_text, new_text):
    assert replace("a.py", SOURCE, find, new) == SOURCE.replace(old_text, new_text)


def test_a_file_indented_with_tabs_stays_so():
    patched = replace("a.py", SOURCE.replace("    ", "\t"), LOOP.rstrip(), GUARDED.rstrip())
    assert patched == SOURCE.replace(LOOP, GUARDED).replace("    ", "\t")


@pytest.mark.parametrize(
    ("find", "nearest"), [("x = 1", None), ("rate = 1", "rate = 1.5"), ("result += itm", "+= item")]
)
def test_a_miss_returns_the_nearest_real_lines(find, nearest):
    with pytest.raises(Refused, match=r"not in the file\. Nearest:\na\.py:\d") as raised:
        replace("a.py", SOURCE, find, "y")
    assert (nearest or "") in str(raised.value)


@pytest.mark.parametrize("find", ["    x = 1", "x = 1", "= 1"])
def test_an_ambiguous_match_shows_each_place(find):
    with pytest.raises(Refused, match=r"(?s)more than one place.*a\.py:1-3\ndef f.*a\.py:3-4\ndef g"):
        replace("a.py", "def f():\n    x = 1\ndef g():\n    x = 1\n", find, "y")


def test_an_empty_find_is_refused():
    with pytest.raises(Refused, match="Find is empty"):
        replace("a.py", SOURCE, " \n", "y")


def test_appending_keeps_lines_apart():
    assert append("a.txt", "one", "two") == "one\ntwo\n"
    assert append("a.py", "x = 1\n", "def f(): ...") == "x = 1\n\n\ndef f(): ...\n"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["", " ", "    ", "\t"]), min_size=1, max_size=8), st.data())
def test_only_the_found_lines_change(margins, data):
    lines = [f"{margin}line {number}" for number, margin in enumerate(margins)]
    start = data.draw(st.integers(0, len(lines) - 1))
    end = data.draw(st.integers(start + 1, len(lines)))
    find = "\n".join(data.draw(st.sampled_from([line, line.strip(), f"  {line}"])) for line in lines[start:end])
    expected = [line.replace("line", "new") if start <= number < end else line for number, line in enumerate(lines)]
    assert replace("a.txt", "\n".join(lines), find, find.replace("line", "new")) == "\n".join(expected)


@pytest.mark.parametrize("find", ["5", "1.", ".5", "5 "])
def test_a_part_of_a_number_is_not_a_match(find):
    with pytest.raises(Refused, match="not in the file"):
        replace("a.py", "rate = 1.5\n", find, "7")
