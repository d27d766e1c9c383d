import subprocess
from random import Random

import pytest

from python_vibe.project.rules import is_test_file, serves_tests
from python_vibe.project.symbols import symbols
from python_vibe.project.text import unified_diff
from tests.support.projects import contents, write_files
from tests.support.real import need_program


def test_git_applies_our_diffs(tmp_path):
    random, before, after = Random(0), {}, {}
    for number in range(100):
        lines = random.choices(["a\n", "b\n", "\n"], k=random.choice((0, 1, 5, 40)))
        before[f"{number}.txt"] = "".join(lines) + random.choice(("", "end"))
        for _ in range(random.randint(1, 3)):
            at = random.randint(0, len(lines))
            lines[at : at + random.randint(0, 2)] = random.choices(["a\n", "c\n"], k=random.randint(0, 2))
        after[f"{number}.txt"] = "".join(lines) + random.choice(("", "end"))
    diff = "".join(unified_diff(name, before[name], after[name]) for name in before if before[name] != after[name])
    subprocess.run([need_program("git"), "apply"], input=diff.encode(), cwd=write_files(tmp_path, before), check=True)
    assert contents(tmp_path) == {name: text.encode() for name, text in after.items()}


def test_one_change_among_very_many_like_lines_gives_one_small_hunk():
    half = "".join(f"{number % 150}\n" for number in range(200_000))
    diff = unified_diff("a.txt", f"{half}old\n{half}", f"{half}new\n{half}")
    assert diff.splitlines()[2:] == ["@@ -199998,7 +199998,7 @@", " 47", " 48", " 49", "-old", "+new", " 0", " 1", " 2"]


def test_a_long_chain_of_elif_hides_no_symbol():
    assert [symbol.name for symbol in symbols("if x: a = 1\n" + "elif x: pass\n" * 1200 + "else: b = 1\n")] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("path", "holds", "serves"),
    [
        *((path, True, True) for path in ("test_a.py", "pkg/a_test.py", "app/tests.py")),
        *((path, False, True) for path in ("conftest.py", "tests/support.py")),
        *((path, False, False) for path in ("latest.py", "contest_a.py", "test_data/a.py")),
    ],
)
def test_tests_and_their_helpers_are_known_by_name(path, holds, serves):
    assert (is_test_file(path), serves_tests(path)) == (holds, serves)
