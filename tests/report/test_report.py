import json
from functools import partial
from html.parser import HTMLParser

import pytest

from python_vibe.console import exit_status
from python_vibe.files import sha256_of
from python_vibe.formats.trace import Message, ToolCall, Trace, write_traces
from tests.support.runs import chat, write_rows
from tests.support.suites import fake_export, figures, results
from training.dataset.stats import FILE, Size, Source, Stats
from training.evaluate.gate import store_evaluation
from training.evaluate.transcripts import Transcripts, store_transcripts
from training.export.record import RECORD, read_export
from training.manifest import Manifest, write_manifest
from training.recipe import Recipe
from training.records import write_record
from training.report.__main__ import main
from training.survey import survey

MARKUP = '</pre><script>alert(1)</script><img src="x.png">{{ 7 * 7 }} &amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def dataset(tmp_path):
    answers = [
        MARKUP + "\u202e",
        "REDACTED_SECRET_1 REDACTED_SECRET_2",
        "REDACTED_SECRET_1 REDACTED_EMAIL_1",
        "x" * 1200,
    ]
    write_rows(tmp_path / "rows/train.jsonl", (chat(1, answer) | {"source": MARKUP} for answer in answers))
    return tmp_path / "rows"


@pytest.fixture
def run(tmp_path, dataset):
    folder = tmp_path / "run"
    stats = Stats(splits={"train": Size(4, 1234, 56)}, sources={"codex": Source(9, 4, 4)}, dropped={"too long": 5})
    write_record(dataset / FILE, stats)
    recipe = Recipe(name="tiny", base_model=MARKUP)
    write_manifest(folder, Manifest(recipe=recipe, data=str(dataset), data_hash=survey(dataset).hash, protocol=1))
    steps = [{"step": step, "loss": 2 / step} for step in range(1, 1001)]
    write_rows(folder / "metrics.jsonl", [{"step": 0, "valid_loss": 3}, *steps, {"step": 1000, "valid_loss": 0.1}])
    (weights := folder / "adapter_model.safetensors").write_bytes(b"weights")
    gguf = fake_export(folder / "export")
    record = read_export(gguf.parent)
    record.adapter_sha256 = sha256_of(weights)
    write_record(gguf.parent / RECORD, record)
    columns = {"base": results(rename="." * 8), "tuned": results(MARKUP, rename="sssssssu")}
    store_evaluation(gguf, sha256_of(gguf), [found := figures(**columns)])
    store_transcripts(gguf, Transcripts(gguf_sha256=sha256_of(gguf), figures=found, results=columns))
    return folder


def report(folder):
    out = folder.parent / "report.html"
    assert main([str(folder), "--out", str(out)]) == 0
    assert out.stat().st_mode & 0o077 == 0
    return Page(out.read_text(encoding="utf-8"))


def test_a_runs_page_has_its_evaluation_its_curves_and_its_dataset(run):
    page = report(run)
    for expected in (
        "Passes the gate",
        "solved 0/8 0% (0-32) 7/8 88% (53-98)",
        f"tuned: 1 failed rename-7 unwanted edit prompt Task rename-7 model {MARKUP} diff +x",
        "train 4 1,234 56",
        "codex 9 4 4",
        "too long 5",
    ):
        assert expected in page.text
    train, valid = (found["points"].split() for tag, found in page.tags if tag == "polyline")
    heights = [float(point.partition(",")[2]) for point in train]
    assert (len(train), len(valid), heights) == (200, 2, sorted(heights))


def test_text_stays_text_and_the_page_loads_nothing(run):
    page = report(run)
    assert page.text.count(MARKUP) >= 4
    assert "\\u202e" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "iframe"}
    assert all(found.get("href", "#").startswith("#") and "src" not in found for _, found in page.tags)


def test_any_folder_of_rows_gets_its_lengths_actions_and_redactions(dataset):
    text = report(dataset).text
    for expected in ("secret 3 2 email 1 1", "1,000 to 1,499 1", "supervised turns grep 4"):
        assert expected in text


def test_what_belongs_to_another_run_is_left_out(run, dataset):
    write_rows(dataset / "train.jsonl", [chat(2)])
    (run / "adapter_model.safetensors").write_bytes(b"trained again")
    text = report(run).text
    assert "has moved or changed" in text
    assert "the gate" not in text


def test_an_export_and_an_unfinished_run_have_their_own_sections(run, tmp_path, capsys):
    (run / "manifest.json").unlink()
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"step": 10')
    for folder, sections in ((run, ["training"]), (run / "export", ["evaluation"])):
        main([str(folder), "--out", str(tmp_path / "a.html"), "--json"])
        assert json.loads(capsys.readouterr().out)["sections"] == sections


@pytest.mark.parametrize(("folder", "out", "status"), [("absent", "a.html", 1), ("rows", "rows/train.jsonl", 2)])
def test_a_wrong_call_gets_one_line_and_writes_nothing(dataset, tmp_path, capsys, folder, out, status):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert exit_status(partial(main, [str(tmp_path / folder), "--out", str(tmp_path / out)])) == status
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_a_file_of_traces_is_counted_and_sampled_with_its_text_kept_as_text(tmp_path):
    edit = ToolCall.of("1", "Edit", {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = REDACTED_SECRET_1"})
    messages = [
        Message("user", f"{MARKUP} REDACTED_EMAIL_1 REDACTED_SECRET_1"),
        Message("assistant", tool_calls=[edit, ToolCall.of("2", MARKUP, {MARKUP: MARKUP})]),
        Message("tool", MARKUP, tool_call_id="2"),
        Message("tool", "no such line", tool_call_id="1", failed=True),
    ]
    facts = {"source": "codex", "project": MARKUP, "model": MARKUP, "started": "2026-03-04T05:06:07Z"}
    traces = [Trace(id=f"{MARKUP}{number}", messages=messages, **facts) for number in range(12)]
    traces.append(Trace(id="big", source="pi", parent="x", messages=[Message("user", "The long one " + "x" * 9000)]))
    write_traces(tmp_path / "traces.jsonl", traces)
    page = report(tmp_path / "traces.jsonl")
    for expected in (
        "characters 13 1 24 12",
        "agent traces calls codex 12 24 pi 1 0",
        f"project traces calls {MARKUP} 12 24 unknown 1 0",
        "language traces calls Python 12 24",
        "month traces calls 2026-03 12 24",
        f"tool calls failed Edit 12 12 {MARKUP} 12 0",
        "secret 24 12 email 12 12",
        "The largest traces pi The long one",
        "- x = 1 + x = REDACTED_SECRET_1",
    ):
        assert expected in page.text
    assert not {"script", "img"} & {tag for tag, _ in page.tags}


@pytest.mark.parametrize(("content", "cause"), [("\n", "holds no traces"), ('{"a": 1}\n', ":1 is not a trace")])
def test_a_file_without_traces_gets_one_line_and_no_page(tmp_path, capsys, content, cause):
    (path := tmp_path / "traces.jsonl").write_text(content)
    assert exit_status(partial(main, [str(path), "--out", str(tmp_path / "report.html")])) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()
