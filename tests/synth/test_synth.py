import json
import re
from collections import Counter
from random import Random

import pytest

from python_vibe.errors import UserError
from python_vibe.formats.protocol import Action
from python_vibe.formats.trace import Message, Trace, read_traces, write_traces
from training.evaluate.suites import bundled_suites, load_suite
from training.synth import make
from training.synth.__main__ import main
from training.synth.kinds import KINDS, constant, locate, misspelt
from training.synth.projects import Project
from training.synth.script import Lesson
from training.synth.sources import find_source

MODULE = '''\
GREETING = "héllo"; RETRIES: int = 3


def describe(person):
    """Write to ada.lovelace@analytical-engines.org."""
    label = person.title()
    return "é" + label
'''


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / "people.py").write_text(MODULE, encoding="utf-8")
    (tmp_path / "tree" / "broken.py").write_text("def (")
    return tmp_path / "tree"


def synth(source, out, *options):
    assert main([str(source), "--out", str(out), *options]) == 0
    return list(read_traces(out))


def test_every_kind_is_made_from_the_standard_library_and_the_seed_decides_all(tmp_path):
    traces = synth("stdlib", tmp_path / "a.jsonl", "--count", "12")
    assert Counter(trace.kind for trace in traces) == dict.fromkeys(KINDS, 4)
    assert {(trace.source, trace.outcome, trace.licence) for trace in traces} == {("synthetic", "success", "PSF-2.0")}
    assert synth("stdlib", tmp_path / "b.jsonl", "--count", "12") == traces
    assert synth("stdlib", tmp_path / "b.jsonl", "--count", "12", "--seed", "1") != traces


def test_a_patch_copies_only_what_the_runner_showed(tmp_path):
    patches = 0
    for trace in synth("json", tmp_path / "out.jsonl", "--count", "24"):
        shown = ""
        for message in trace.messages:
            shown += message.content
            for fields in (call.arguments() for call in message.tool_calls if call.name == "patch"):
                assert fields["Path"] in shown
                assert fields["Find"] in shown
                patches += 1
    assert patches >= 8


def test_a_small_tree_gives_what_it_can_redacted_and_is_left_untouched(tree, tmp_path, capsys):
    traces = synth(tree, tmp_path / "out.jsonl", "--count", "500", "--json")
    assert json.loads(capsys.readouterr().out)["traces"] == len(traces) < 500
    assert {trace.kind for trace in traces} == set(KINDS)
    assert "analytical-engines" not in (tmp_path / "out.jsonl").read_text(encoding="utf-8")
    assert sorted(path.name for path in tree.iterdir()) == ["broken.py", "people.py"]
    assert (tree / "people.py").read_text(encoding="utf-8") == MODULE


def test_a_bom_and_crlf_change_nothing(tree, tmp_path):
    clean = synth(tree, tmp_path / "out.jsonl", "--count", "4")
    (tree / "people.py").write_text(MODULE, encoding="utf-8-sig", newline="\r\n")
    windows = tree.rename(tmp_path / "copy").rename(tmp_path / "elsewhere")
    assert [t.messages for t in synth(windows, tmp_path / "out.jsonl", "--count", "4")] == [t.messages for t in clean]


def test_a_script_that_makes_the_wrong_change_is_dropped():
    lesson = constant.lesson(Project({"a.py": "LIMIT = 3\n"}, "a.py", "a.py"), Random(0))

    def wrong(shown):
        yield Action("patch", {"Path": "a.py", "Find": "LIMIT = 3", "Replace": "LIMIT = -1"})
        yield Action("done", {"Summary": "Changed it."})

    dropped = Counter()
    assert make.replay(lesson, dropped) is not None
    assert make.replay(Lesson(lesson.case, wrong), dropped) is None
    assert dropped == {"check failed": 1}


def test_no_wording_is_that_of_an_evaluation_task():
    requests = [case.request for name in bundled_suites() for case in load_suite(name).cases]
    for template in (*locate.WORDINGS, *constant.WORDINGS, *misspelt.WORDINGS):
        pattern = r"\S+".join(map(re.escape, re.split(r"\{\w+\}", template.rstrip(".?"))))
        assert not [request for request in requests if re.fullmatch(pattern + "[.?]?", request, re.IGNORECASE)]


def test_collected_traces_are_never_overwritten(tree, tmp_path):
    collected = [Trace(id="1", source="codex", messages=[Message("user", "hello")])]
    write_traces(tmp_path / "traces.jsonl", collected)
    with pytest.raises(UserError, match="would be lost"):
        synth(tree, tmp_path / "traces.jsonl")
    assert list(read_traces(tmp_path / "traces.jsonl")) == collected


def test_source_with_no_tasks_is_an_error_and_writes_nothing(tree, tmp_path):
    with pytest.raises(UserError, match="neither a path nor"):
        find_source("no/such/folder")
    with pytest.raises(UserError, match="no task could be made"):
        synth(tree / "broken.py", tmp_path / "out.jsonl")
    assert [path.name for path in tmp_path.iterdir()] == ["tree"]
