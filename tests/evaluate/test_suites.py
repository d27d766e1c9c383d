import re

import pytest

from python_vibe.errors import UserError
from tests.support.cli import need_sandbox
from tests.support.scripted import ScriptedEngine, Unsure
from tests.support.suites import SUITE
from training.cases import Case, is_right_answer, why_unsound
from training.evaluate.methods import review
from training.evaluate.suite import select
from training.evaluate.suite_file import SuiteFile, read_tasks
from training.evaluate.suites import bundled_suites, check_kinds, load_suite, load_suites
from training.synth import held_out

WRITTEN = load_suite("written")


@pytest.mark.parametrize("case", [case for case in WRITTEN.cases if case.solution], ids=lambda case: case.id)
def test_each_check_fails_untouched_and_passes_on_its_reference(case):
    need_sandbox()
    assert case.check
    assert why_unsound(case) == ""


def test_each_question_takes_its_example_and_no_echo_dump_or_answer_to_another_kind():
    examples = {task.id: task.example for task in read_tasks(bundled_suites()["written"], SuiteFile).task}
    for case in (case for case in WRITTEN.cases if case.answer):
        assert is_right_answer(case, examples[case.id]), case.id
        evasions = ["Done.", *case.files.values(), " ".join([*case.files, *map(str, range(40))])]
        evasions += [] if case.id == "orders-review-clean" else [case.request]
        evasions += [] if case.kind == "missing" else ["That does not exist."]
        evasions += [] if case.id.endswith("-clean") else ["No problems found."]
        assert not [answer for answer in evasions if is_right_answer(case, answer)], case.id


def test_each_place_asked_for_is_that_of_the_definition():
    for case in (case for case in WRITTEN.cases if case.kind == "locate" and not case.scope):
        (place,) = (
            f"{path}:{number}"
            for path, text in case.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if re.match(rf"\s*(def|class) {case.id.rpartition('-')[2]}\b", line)
        )
        assert is_right_answer(case, place)


def test_the_standard_suite_has_150_tasks_and_a_third_are_written_apart(monkeypatch):
    def draw(split, per_kind, kinds):
        return [Case(split, kind, "", {}) for kind in kinds for _ in range(per_kind)]

    monkeypatch.setattr(held_out, "held_out_cases", draw)
    generated, written = load_suites("Standard")
    assert len(generated.cases) + len(written.cases) >= 150
    assert 2 * len(written.cases) >= len(generated.cases)
    assert {case.kind for case in generated.cases} == {case.kind for case in written.cases}
    assert ({case.id for case in generated.cases}, generated.counts, load_suite("dev").counts) == (
        {"test"},
        True,
        False,
    )


def test_generated_tasks_are_drawn_once_and_come_back_the_same(monkeypatch):
    drawn = []

    def draw(split, per_kind, kinds):
        drawn.append(split)
        return [Case(split, "locate", "Où?", {"a.py": "x = 1\r\n"}, ("a",), first=("locate",))]

    monkeypatch.setattr(held_out, "held_out_cases", draw)
    assert load_suite("demo") == load_suite("demo") != load_suite("dev")
    assert drawn == ["test", "dev"]


def test_each_generated_check_fails_untouched_and_passes_on_its_reference():
    need_sandbox()
    for case in (case for case in held_out.held_out_cases("dev", 1) if case.solution):
        assert why_unsound(case) == "", case.id


def test_each_planted_bug_is_on_the_one_line_that_differs_from_the_sound_code():
    cases = load_suite("review-100").cases
    texts = [text for case in cases for text in case.files.values()]
    assert len(set(texts)) == 100
    for case, faulty, sound in zip(cases[::2], texts[::2], texts[1::2], strict=True):
        compile(faulty, case.id, "exec")
        functions = {part.strip() for text in texts[1::2] for part in text.split("\n\n\n")}
        (changed,) = (part.strip() for part in faulty.split("\n\n\n") if part.strip() not in functions)
        (original,) = (part.strip() for part in sound.split("\n\n\n") if part.startswith(changed.partition("\n")[0]))
        lines = enumerate(zip(changed.split("\n"), original.split("\n"), strict=True), 1)
        (offset,) = (number for number, (new, old) in lines if new != old)
        line = faulty.partition(changed)[0].count("\n") + offset
        assert review.solve(case, ScriptedEngine(f"Line {line}: this is wrong"), 1).solved


@pytest.mark.parametrize(
    ("reply", "solved"),
    [("No findings", [False, True]), ("".join(f"Line {n}: odd\n" for n in range(1, 12)), [False, False])],
)
def test_a_review_cannot_pass_by_flagging_all_or_nothing(reply, solved):
    assert [
        review.solve(case, ScriptedEngine(reply), 1).solved for case in load_suite("review-100").cases[:2]
    ] == solved


def test_an_unsure_review_is_judged_by_what_it_says_and_claims_nothing():
    cases = load_suite("review-100").cases[:2]
    results = [review.solve(case, ScriptedEngine(*[Unsure("No findings")] * 2), 1) for case in cases]
    assert [result.solved for result in results] == [False, True]
    assert {(result.stop, result.parsed, result.false_claim) for result in results} == {("unsure", 1, False)}


def test_a_selection_is_spread_over_the_kinds_and_does_not_count():
    (chosen,) = select([WRITTEN], ["Locate", "rename"], 3)
    assert ([case.kind for case in chosen.cases], chosen.counts) == (["locate", "locate", "rename"], False)
    with pytest.raises(UserError, match="no task is of the kind nope"):
        check_kinds("demo", ["Locate", "nope"])


def test_a_suite_saved_on_windows_reads_the_same(suite):
    clean = load_suite(str(suite))
    for path in (suite, suite.parent / "project/a.py"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (suite.parent / "project/logo.png").write_bytes(b"\x89PNG\0\xff")
    assert load_suite(str(suite)) == clean


def test_a_users_file_never_takes_the_name_of_a_bundled_suite(suite):
    own = load_suite(str(suite.rename(suite.with_name("written.toml"))))
    assert (own.name, own.bundled) == ("own-written", False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("check =", "chekc =", "chekc"),
        ('"where"', '"limit"', "two tasks called limit"),
        ('find = "LIMIT = 3"', 'find = "absent"', "exactly once"),
        ('path = "a.py"', 'path = "../a.py"', "inside the project"),
        ('project = "project"', 'project = "gone"', "no project folder"),
        ('project = "project"', 'project = "project"\nscope = ".."', "not a folder of its project"),
        ("answer = [", "answer = ['(', ", "not a regular expression"),
        ("answer =", "# answer =", "needs one of"),
        ("import a;", "import;", "not Python"),
        ('["patch"]', '["fix"]', "fix in `first`"),
        ("a.py:1", "a.py:2", "example that would not pass"),
    ],
)
def test_a_faulty_suite_gets_one_line_that_names_the_fault(suite, old, new, message):
    suite.write_text(SUITE.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_suite(str(suite))
