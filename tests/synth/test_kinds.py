import ast
import re
import sys
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from python_vibe.safety import sandbox
from tests.support.real import need_sandbox
from training.cases import judge
from training.evaluate.suites import load_suite
from training.synth import replay, script
from training.synth.exercises import catalogue
from training.synth.exercises.exercise import module_text
from training.synth.kinds import KINDS, explain
from training.synth.make import ALL_KINDS, make_tasks
from training.synth.sources import default_sources
from training.synth.splits import share_of

SPLITS = ("train", "dev", "test")


@pytest.fixture(scope="module")
def made():
    need_sandbox()
    return list(make_tasks(default_sources(), ALL_KINDS, 2 * len(ALL_KINDS), "train", 7, Counter()))


def wordings():
    modules = [sys.modules[lesson.__module__] for lesson in KINDS.values()]
    lists = [value for module in modules for name, value in vars(module).items() if name.isupper()]
    return [value for value in lists if isinstance(value, tuple) and all(" " in str(item) for item in value)]


def test_every_kind_is_made_and_names_its_source_and_licence(made):
    assert Counter(item.trace.kind for item in made) == dict.fromkeys(ALL_KINDS, 2)
    assert {(item.trace.project.partition("/")[0], item.trace.licence) for item in made} == {
        ("stdlib", "PSF-2.0"),
        ("catalogue", "MIT"),
    }


def test_a_kind_named_twice_gets_twice_the_share():
    made = make_tasks(default_sources(), ["vague", "vague", "locate"], 9, "train", 0, Counter())
    assert Counter(item.trace.kind for item in made) == {"vague": 6, "locate": 3}


def test_every_template_of_the_catalogue_gives_a_function_that_runs():
    def runs(template, seed):
        exercise, _ = catalogue.fill(template, Random(seed), annotated=True)
        exec(module_text([exercise]), names := {})
        with suppress(IndexError, TypeError):  # not all parts go together
            eval(f"{exercise.name}({exercise.calls[0]})", names)
            return True

    templates = *catalogue.catalogue()["composed"], *catalogue.catalogue()["single"]
    assert [template for template in templates if not any(runs(template, seed) for seed in range(5))] == []


def test_a_patch_copies_only_what_has_been_in_view(made):
    patches = 0
    for item in made:
        shown = ""
        for message in item.trace.messages:
            for call in message.tool_calls:
                if call.name == "patch" and not message.failed:
                    assert call.arguments()["Path"] in shown, item.trace.kind
                    assert call.arguments().get("Find", "") in shown
                    patches += 1
                shown += "\n".join(call.arguments().values())
            shown += message.content
    assert patches >= 10


def test_a_claim_of_success_with_no_work_solves_nothing(made):
    for case in (item.case for item in made if item.case):
        assert not judge(case, case.files, "done", "Done.").solved, case.request


def test_the_first_action_of_each_script_is_a_right_one_even_if_it_holds_a_planted_slip(made):
    for item in (item for item in made if item.case):
        assert item.trace.messages[1].tool_calls[0].name in item.case.first, item.case.request


def test_a_review_that_corrects_a_line_to_itself_is_wrong():
    reviews = list(make_tasks(default_sources(), ["review"], 6, "train", 0, Counter()))
    faulty = [item for item in reviews if item.case.wrong]
    assert faulty
    for item in faulty:
        answer = item.trace.messages[-1].tool_calls[0].arguments()["Summary"]
        found = answer.partition(" should be ")[0]
        idle = f"{found} should be {found[found.index('`') :]}"
        solved = [judge(item.case, item.case.files, "done", text).solved for text in (answer, idle)]
        assert solved == [True, False]


def test_a_slip_misses_carries_no_loss_and_is_put_right(monkeypatch):
    monkeypatch.setattr(script, "SLIPS", 1)
    (source,) = default_sources()
    jobs = [replay.Job(kind, "train", "slips") for kind in ("rename", "missing")]
    traces = [replay.make(job, [source.part("train")], sandbox.run).trace for job in jobs]
    pairs = [pair for trace in traces for pair in zip(trace.messages[1::2], trace.messages[2::2], strict=False)]
    wrong = [(reply.tool_calls[0].name, result.content) for reply, result in pairs if reply.failed]
    assert ("grep", "No matches") in wrong
    assert any(name == "patch" and "Find is not in the file" in result for name, result in wrong)
    assert not any(result.failed for reply, result in pairs if not reply.failed)


def test_a_wrong_fix_leaves_the_test_red_and_carries_no_loss(monkeypatch):
    need_sandbox()
    monkeypatch.setattr("training.synth.draw.Draw.chance", lambda self, share: share == 0.15)
    monkeypatch.setattr(script, "SLIPS", 0)
    sources = [source.part("train") for source in default_sources()]
    traces = (replay.make(replay.Job("logic", "train", str(seed)), sources, sandbox.run).trace for seed in range(20))
    trace = next(trace for trace in traces if any(message.failed for message in trace.messages))
    at = next(at for at, message in enumerate(trace.messages) if message.failed)
    assert trace.messages[at + 1].content.startswith("Wrote")
    assert trace.messages[at + 3].content.startswith("Exit 1")


def test_the_splits_share_no_module_function_or_wording():
    (source,) = default_sources()
    modules = [set(source.part(split).modules) for split in SPLITS]
    rng = Random(0)
    functions = [{catalogue.exercise(rng, split).bare for _ in range(400)} for split in SPLITS]
    phrases = [{text for templates in wordings() for text in share_of(templates, split)} for split in SPLITS]
    for train, dev, test in (modules, functions, phrases):
        assert train and dev and test
        assert not train & (dev | test) and not dev & test


def test_no_wording_is_that_of_a_written_evaluation_task():
    requests = [case.request for case in load_suite("written").cases]

    def pattern(template):
        escaped = re.sub(r"[.?*+\[\]]", lambda match: f"\\{match[0]}", template.rstrip(".?"))
        return re.compile(re.sub(r"{\w+}", lambda _: r"\S+", escaped) + "[.?]?", re.IGNORECASE)

    trained = [text for templates in wordings() for text in share_of(templates, "train")]
    assert [template for template in trained if any(map(pattern(template).fullmatch, requests))] == []


def test_an_explanation_needs_the_right_place_and_the_place_is_no_detail():
    for item in make_tasks(default_sources(), ["explain"], 8, "train", 1, Counter()):
        case, answer = item.case, item.trace.messages[-1].tool_calls[0].arguments()["Summary"]
        assert judge(case, case.files, "done", answer).solved
        assert not judge(case, case.files, "done", answer.replace(".py:", ".py:9", 1)).solved
    (config,), (one,) = (explain._patterns(ast.parse(code)) for code in ("config", "1"))
    for pattern in (config, one):
        assert not re.search(pattern, "f is defined at config/config.py:1.")
        assert re.search(pattern, "It returns `config.load(1)`.")
