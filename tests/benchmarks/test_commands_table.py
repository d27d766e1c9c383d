"""The table of timed commands is whole, and its figures mean what they say."""

import re
import subprocess
import sys

from benchmarks import __main__ as whole
from benchmarks import commands
from benchmarks.commands import ROWS, Figures, faults_of
from benchmarks.jobs.job import Job, Row
from benchmarks.measure import measure
from benchmarks.terminal import Silence, Watch
from python_vibe.cli import COMMANDS
from python_vibe.engines import FORMS
from tests.support.real import REPO
from training.__main__ import STAGES


def test_every_command_and_engine_has_a_row():
    stages = STAGES.keys() - {"demo"}  # it only runs the others
    remote = re.findall(r"(\w+):[A-Z]", FORMS)
    local = [path.stem.removesuffix("_model") for path in (REPO / "python_vibe/engines/local").glob("*_model.py")]
    assert remote and local
    assert {*stages, *COMMANDS, *remote, *local, *(row.beside for row in ROWS.values() if row.beside)} <= ROWS.keys()


def test_a_failing_row_loses_no_other(monkeypatch, capsys):
    def row(code):
        return Row(lambda inputs, size, home: (job for job in [Job([sys.executable, "-c", code])]), 3, 30, "things")

    rows = {"broken": row("exit('no luck')"), "sound": row("import os; assert os.isatty(1) and os.isatty(2)")}
    monkeypatch.setattr(commands, "ROWS", rows)
    assert commands.main([]) == 1
    out, err = capsys.readouterr()
    assert re.search(r"^\| broken .*\| failed \|\n\| sound \| 3 / 30 things \| [\d.]+ / [\d.]+ \|", out, re.MULTILINE)
    assert "no luck" in err


def test_a_failing_benchmark_hides_no_other(monkeypatch, capsys):
    def run(argv, check):
        return subprocess.CompletedProcess(argv, -9 if argv[2] == "benchmarks.commands" else 0)

    monkeypatch.setattr(whole.subprocess, "run", run)
    assert whole.main([]) == 1
    out, err = capsys.readouterr()
    assert re.findall(r"^\| (\w+) \| [\d.]+ \| (\w+) \|", out, re.MULTILINE) == [
        (name, "failed" if name == "commands" else "ok") for name in whole.NAMES
    ]
    assert "Failed: commands" in err


def test_peak_memory_is_the_commands_own():
    ballast = b"x" * 150_000_000
    idle, hungry = (measure([sys.executable, "-c", f"b'x' * {size}"]).peak_mb for size in (1, len(ballast)))
    assert idle < 50 < 150 < hungry


def test_a_bar_that_is_drawn_again_unchanged_is_silence():
    watch = Watch(0)
    for now, text in enumerate(["start", "\x1b[2K 10%", "\r\x1b[2K 10%", "\x1b[?25l", "20%"]):
        watch.see(text, now)
    watch.end(5)
    assert watch.longest == Silence(3, "10%")


def test_long_silence_and_fast_growth_are_faults():
    def faults(size, seconds, silence):
        small = Figures(3, 1, 1, 1, Silence(0, ""))
        return faults_of([small, Figures(size, seconds, 1, 1, Silence(silence, "loading"))])

    assert faults(30, 9, 1.9) == faults(300, 90, 0) == []
    assert faults(30, 11, 2.1) == ["silent after `loading`", "grows faster than its job"]
