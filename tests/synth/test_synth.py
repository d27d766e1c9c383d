import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from python_vibe.errors import UsageError, UserError
from python_vibe.formats.trace import Message, Trace, read_traces, write_traces
from python_vibe.safety import sandbox
from tests.support.scripted import ScriptedEngine, act
from training.processes import parallel_map
from training.synth import make, replay
from training.synth.__main__ import main
from training.synth.draw import Draw
from training.synth.kinds import constant
from training.synth.script import Lesson
from training.synth.sources import Source, find_source
from training.synth.steps import done, patch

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


def test_the_seed_decides_all_however_many_processes_work(tmp_path, monkeypatch):
    options = ["--count", "12", "--kind", "locate", "Rename", "explain"]
    traces = synth("json", tmp_path / "a.jsonl", *options)
    assert Counter(trace.kind for trace in traces) == {"locate": 4, "rename": 4, "explain": 4}
    assert synth("json", tmp_path / "b.jsonl", *options, "--seed", "1") != traces
    monkeypatch.setattr(make, "PARALLEL_FROM", 1)
    assert synth("json", tmp_path / "b.jsonl", *options) == traces


def test_workers_keep_their_temporary_files_where_the_command_can_remove_them(tmp_path):
    with parallel_map(1, "spawn", tmp_path) as each:
        assert [Path(folder).parent for folder in each(tempfile.mkdtemp, [""])] == [tmp_path]


def test_a_small_tree_gives_what_it_can_redacted_and_is_left_untouched(tree, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("training.synth.draw.Draw.chance", lambda self, share: False)
    traces = synth(tree, tmp_path / "out.jsonl", "--count", "20", "--kind", "locate", "--json")
    assert json.loads(capsys.readouterr().out)["traces"] == len(traces) == 1
    assert "def describe" in traces[0].messages[0].content
    assert "analytical-engines" not in (tmp_path / "out.jsonl").read_text(encoding="utf-8")
    assert sorted(path.name for path in tree.iterdir()) == ["broken.py", "people.py"]
    assert (tree / "people.py").read_text(encoding="utf-8") == MODULE


def test_a_huge_source_is_drawn_on_a_few_modules_at_a_time_and_keeps_its_weight(tmp_path):
    source = Source("huge", "unknown", tmp_path, [f"m{number}.py" for number in range(3000)])
    first, second = (source.for_a_round(Random(seed)).modules for seed in range(2))
    assert (len(first), len(set(first))) == (3000, 100)
    assert set(first) != set(second)


def test_a_bom_and_crlf_change_nothing(tree, tmp_path):
    options = ["--count", "4", "--kind", "locate", "misspelt"]
    clean = synth(tree, tmp_path / "out.jsonl", *options)
    (tree / "people.py").write_text(MODULE, encoding="utf-8-sig", newline="\r\n")
    windows = tree.rename(tmp_path / "elsewhere")
    assert [t.messages for t in synth(windows, tmp_path / "out.jsonl", *options)] == [t.messages for t in clean]


def test_a_script_that_makes_the_wrong_change_is_dropped(tree):
    class Settings(Draw):
        def chance(self, share):
            return share == 0.4

    lesson = constant.lesson(Settings(find_source(str(tree / "people.py")), "train", Random(1), Random(1), sandbox.run))
    ((path, _),) = lesson.case.solution.items()

    def wrong(shown):
        yield patch(path, "import sys", "import sys, json")
        yield done("Changed it.")

    dropped = Counter()
    assert replay.replay(lesson, Random(0), dropped, sandbox.run)
    assert replay.replay(Lesson(lesson.case, wrong, ""), Random(0), dropped, sandbox.run) is None
    assert dropped == {"check failed": 1}


def test_only_a_teachers_verified_successes_are_kept(tree):
    class Asks(ScriptedEngine):
        def generate(self, request, on_text=None):
            return ScriptedEngine(act("ask", Summary="Which one?")).generate(request)

    dropped = Counter()
    traces = list(make.make_traces([find_source(str(tree))], 3, 0, dropped, ["vague", "constant"], Asks()))
    assert [trace.kind for trace in traces] == ["vague"] * 3
    assert {trace.model for trace in traces} == {Asks().name}
    assert dropped["teacher failed"] > 0


def test_with_no_sandbox_no_code_is_run_and_the_other_kinds_are_made(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sandbox, "available", lambda: False)
    monkeypatch.setattr(sandbox, "run", lambda *_, **__: pytest.fail("ran code"))
    monkeypatch.setattr(replay, "DRAWS", 20)
    traces = synth("json", tmp_path / "out.jsonl", "--count", "3", "--kind", "logic", "locate")
    assert [trace.kind for trace in traces] == ["locate"] * 3
    assert "no sandbox" in capsys.readouterr().err


def test_collected_traces_are_never_overwritten(tree, tmp_path):
    collected = [Trace(id="1", source="codex", messages=[Message("user", "hello")])]
    write_traces(tmp_path / "traces.jsonl", collected)
    with pytest.raises(UserError, match="would be lost"):
        synth(tree, tmp_path / "traces.jsonl")
    assert list(read_traces(tmp_path / "traces.jsonl")) == collected


def test_a_wrong_source_or_kind_is_an_error_and_writes_nothing(tree, tmp_path):
    with pytest.raises(UserError, match="neither a path nor"):
        find_source("no/such/folder")
    with pytest.raises(UserError, match="that parses"):
        synth(tree / "broken.py", tmp_path / "out.jsonl")
    with pytest.raises(UsageError, match="no kind poem"):
        synth(tree, tmp_path / "out.jsonl", "--kind", "poem")
    assert [path.name for path in tmp_path.iterdir()] == ["tree"]
