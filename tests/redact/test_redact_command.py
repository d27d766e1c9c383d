import codecs
import io
import json
import os
import sys
from random import Random

import pytest

from benchmarks.redaction_tokens import fill
from python_vibe.console import exit_status
from python_vibe.formats.trace import encode_trace
from tests.support.limited import run_limited
from tests.support.traces import session
from training.redact.__main__ import main

TOKEN = fill("ghp_{a36}", Random(0)).encode()


@pytest.fixture
def run(tmp_path, capsysbinary, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(data, *options):
        (tmp_path / "in").write_bytes(data)
        return exit_status(lambda: main(["in", *options])), *capsysbinary.readouterr()

    return run


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b"one\r\n\r\n\xff\x00 %s\r\nno line end" % TOKEN,
        b'{\n  "log": "a\\n%s",\n  "n": 1.50\n}\n' % TOKEN,
        b'{"a": "%s"}\nnot json\n{"b": "\\ud800 %s' % (TOKEN, TOKEN),
        encode_trace(session(request=TOKEN.decode())) * 2,
    ],
    ids=["text", "json", "broken json lines", "traces"],
)
def test_only_the_value_changes_and_the_result_passes_the_check(run, data):
    status, out, _ = run(data)
    assert (status, out) == (0, data.replace(TOKEN, b"REDACTED_SECRET_1"))
    assert run(out, "--check")[0] == 0


def test_a_check_names_the_rule_and_the_line_but_never_the_value(run):
    data = b"fine\n\nx = '%s'\nmail olga@corp.io\n" % TOKEN
    assert run(data, "--check") == (1, b"in:3: github\nin:4: email\n", b"found: github 1, email 1\n")
    assert json.loads(run(data, "--check", "--json")[1])["findings"][0] == {"line": 3, "rule": "github"}


def test_a_rules_file_adds_terms(run, tmp_path):
    (tmp_path / "rules.toml").write_bytes(codecs.BOM_UTF8 + b'terms = ["Acme"]\r\n')
    assert run(b"at acme", "--rules", "rules.toml")[1] == b"at REDACTED_TERM_1"


@pytest.mark.parametrize(
    ("data", "options", "status", "cause"),
    [
        ("PASSWORD=hunter2".encode("utf-16"), [], 1, b"not UTF-8"),
        (b"x", ["--pattern", "(private"], 2, b"pattern 1 is not valid"),
        (b"x", ["--pattern", "a*"], 2, b"matches empty text"),
        (b"x", ["--rules", "missing.toml"], 1, b"missing.toml"),
        (b"term = []", ["--rules", "in"], 1, b"unknown key"),
        (b"terms = " + b"[" * 2000, ["--rules", "in"], 1, b"nested too deeply"),
        (b"x", ["--term", "M\udcfcller"], 2, b"not UTF-8"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(run, data, options, status, cause):
    code, out, err = run(data, *options)
    assert (code, out, err.count(b"\n")) == (status, b"", 1)
    assert cause in err


def test_json_with_a_nan_stays_json(run):
    assert run(b'{"card": 4539148803436467, "loss": NaN}')[1] == b'{"card": "REDACTED_CARD_1", "loss": NaN}'


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_a_file_past_the_limit_is_refused_in_little_memory(tmp_path):
    (tmp_path / "in").write_text("a first line\n")
    os.truncate(tmp_path / "in", 8 << 30)
    ran = run_limited("training.redact", tmp_path / "in", memory=800 << 20)
    assert ("over the limit of 512 MB" in ran.refusal, ran.out) == (True, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_traces_are_not_appended_to_their_own_file(tmp_path):
    data = encode_trace(session(request=TOKEN.decode())) * 100
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open("ab") as same:
        ran = run_limited("training.redact", tmp_path / "in", stdout=same, file_size=1 << 20)
    assert (ran.status, "both the input and the output" in ran.err) == (2, True)
    assert (tmp_path / "in").read_bytes() == data


def test_each_trace_is_written_whole_so_that_a_kill_or_a_second_run_tears_none(tmp_path, monkeypatch):
    writes = []

    class Disk(io.BytesIO):
        def write(self, data):
            writes.append(bytes(data))
            return len(data)

    traces = [encode_trace(session(request="word " * size)) for size in (1, 900, 5000, 900, 900, 1, 30_000, 1)]
    (tmp_path / "in").write_bytes(b"".join(traces))
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BufferedWriter(Disk())))
    assert main([str(tmp_path / "in")]) == 0
    assert [line for data in writes for line in data.splitlines(keepends=True)] == traces


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")
def test_a_full_disk_gets_one_line_and_no_claim_of_success(tmp_path):
    (tmp_path / "in").write_bytes(TOKEN)
    with open("/dev/full", "wb") as full:
        assert "space" in run_limited("training.redact", tmp_path / "in", stdout=full).refusal
