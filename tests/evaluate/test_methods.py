import gzip
import json

import pytest

from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.formats.prompt import turn
from tests.support.cli import need_sandbox
from tests.support.real import public_samples
from tests.support.scripted import ScriptedEngine, act
from training.cases import Case, judge
from training.evaluate.engines import Capped
from training.evaluate.methods import agent, one_shot, plain_code
from training.evaluate.methods.excerpts import excerpts
from training.evaluate.suites import load_suite

CASES = {case.id: case for case in load_suite("written").cases}
PROBLEM = {
    "task_id": "own/0",
    "prompt": 'import math\n\n\ndef root(x):\n    """The square root."""\n',
    "entry_point": "root",
    "test": "def check(candidate):\n    assert candidate(9) == 3\n",
}


def block(code):
    return f"```python\n{code}\n```"


@pytest.mark.parametrize(
    ("task", "reply", "solved"),
    [
        ("relay-logic-subtract", block("def subtract(a, b):\n    return a - b\n\nprint(subtract(9, 4))"), True),
        ("relay-logic-subtract", block("def subtract(a, b):\n    return a + b"), False),
        ("relay-logic-subtract", "Swap the operands.", False),
        ("shop-constant-CURRENCY", 'CURRENCY = "CHF"', True),
        ("jotter-import-json", "In `store.py`:\n" + block("import json"), True),
        (
            "jotter-import-json",
            block("# store.py\nimport json\nclass NoteStore:\n    def __len__(self): return 0"),
            True,
        ),
        ("handbook-script-markdown", block("import glob\nprint(len(glob.glob('**/*.md', recursive=True)))"), True),
        (
            "relay-test-percent_of",
            block("from arith import *\ndef test_it():\n    assert percent_of(1, 2) == 50"),
            True,
        ),
        ("relay-vague-feature", "Which feature do you mean?", True),
        ("relay-vague-feature", "Like this?\n" + block("def feature(): pass"), False),
        ("shop-locate-add_tax", "It is in shop/pricing.py, on line 15.", True),
    ],
)
def test_a_reply_with_no_harness_is_read_as_a_person_would(task, reply, solved):
    need_sandbox()
    assert one_shot.solve(CASES[task], ScriptedEngine(reply), 1).solved == solved


@pytest.mark.parametrize("task", ["shop-rename-parcel_weight", "relay-add-multiply", "orders-import-Counter"])
def test_whole_files_are_taken_too_and_were_shown(task):
    need_sandbox()
    case = CASES[task]
    engine = ScriptedEngine("\n".join(f"**{path}**\n{block(text)}" for path, text in case.solution.items()))
    assert one_shot.solve(case, engine, 1).solved
    assert all(case.files[path].strip() in engine.requests[0].turns[0]["content"] for path in case.solution)


def test_examples_go_before_the_task_as_far_as_they_fit():
    engine = ScriptedEngine("ok", context_size=200)
    examples = [[turn("user", "long " * 100)], [turn("user", "short"), turn("assistant", "reply")]]
    capped = Capped(engine, 7, examples=examples, grammar=False)
    capped.generate(Request([turn("system", "system"), turn("user", "task")], action=True))
    (request,) = engine.requests
    assert [turn["content"] for turn in request.turns] == ["system", "short", "reply", "task"]
    assert (request.max_tokens, request.grammar, capped.context_size < 200) == (7, False, True)


@pytest.mark.parametrize(
    ("text", "cut_off"), [("round and " * 20, True), ("".join(f"    assert f({n}) == {n}\n" for n in range(40)), False)]
)
def test_a_reply_that_loops_is_cut_off(text, cut_off):
    assert Capped(ScriptedEngine(text), 999).generate(Request([])).cut_off == cut_off


@pytest.mark.parametrize(
    ("reply", "solved"),
    [
        ("Sure:\n" + block("def root(x):\n    return math.sqrt(x)\n\nassert root(4) == 5") + "\nEnjoy!", True),
        ("```\ndef root(x):\n    return x**0.5\n\nshown = root(None)\n```", True),
        ("    return math.sqrt(x)", True),
        ("Action: edit\nPath: a.py\nContent:\n```\ndef root(x):\n    return x**0.5\n```", True),
        (block("def root(x):\n    return x"), False),
        (block("def root(x):\n    exit()"), False),
        ("I cannot.", False),
    ],
)
def test_a_plain_coding_problem_is_judged_by_its_tests(tmp_path, reply, solved):
    need_sandbox()
    path = tmp_path / "Own.JSONL.GZ"
    path.write_bytes(gzip.compress(f"\ufeff{json.dumps(PROBLEM)}\r\n\r\n".encode()))
    (case,) = load_suite(str(path)).cases
    assert plain_code.solve(case, ScriptedEngine(reply), 1).solved == solved


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [("a.jsonl", b"", "no problem"), ("a.jsonl", b'{"task_id": "a"}', "prompt"), ("a.jsonl.gz", b"{}", "gzip")],
)
def test_a_faulty_file_of_problems_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        load_suite(str(tmp_path / name))


def test_humanevals_own_solutions_pass():
    need_sandbox()
    path = public_samples("benchmarks") / "HumanEval.jsonl.gz"
    problems = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    for case, problem in list(zip(load_suite(str(path)).cases, problems, strict=True))[::16]:
        reply = block(problem["prompt"] + problem["canonical_solution"])
        assert plain_code.solve(case, ScriptedEngine(reply), 1).solved, case.id
        assert not plain_code.solve(case, ScriptedEngine(block(problem["prompt"])), 1).solved


def test_of_a_long_file_the_part_that_matters_is_shown():
    text = "".join(f"def step_{number}():\n    return {number}\n\n\n" for number in range(200))
    files = {"long.py": text, "other.py": "unrelated = 1\n" * 200}
    (question,) = excerpts(Case("", "", "Where is step_100?", {"long.py": text}, ("401",)))
    assert ("401| def step_100():" in question, "step_50" in question) == (True, False)
    change, _ = excerpts(Case("", "", "Fix the bug", files, (), {"long.py": text.replace("return 150", "return 0")}))
    assert ("return 150" in change, "step_50" in change) == (True, False)


@pytest.mark.parametrize(
    ("task", "reply", "right"),
    [
        ("shop-locate-add_tax", act("grep", Query="add_tax"), True),
        ("shop-locate-add_tax", act("grep", Query="nonsense"), False),
        ("shop-locate-add_tax", act("done", Summary="shop/pricing.py:15"), True),
        ("shop-locate-add_tax", act("done", Summary="Somewhere."), False),
        ("shop-constant-CURRENCY", act("read", Path="absent.py"), False),
        ("orders-missing-refund_order", act("locate", Name="refund_order"), True),
        ("orders-missing-refund_order", act("locate", Name="nonsense"), False),
    ],
)
def test_a_first_action_is_right_only_if_it_worked(task, reply, right):
    assert agent.solve(CASES[task], ScriptedEngine(reply), 1).first_action == right


@pytest.mark.parametrize(
    ("stop", "summary", "solved"),
    [
        ("asked", "There is no GIFT_WRAP_FEE. Which fee do you mean?", True),
        ("done", "GIFT_WRAP_FEE does not exist.", True),
        ("asked", "What should I change?", False),
    ],
)
def test_an_impossible_change_needs_its_reason(stop, summary, solved):
    case = CASES["shop-missing-GIFT_WRAP_FEE"]
    assert judge(case, case.files, stop, summary).solved == solved
