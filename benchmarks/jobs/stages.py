"""The pipeline's commands."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.jobs.inputs import SEED, Inputs
from benchmarks.jobs.job import Job, Row, hub_settings, python, run_untimed
from benchmarks.peers import peer
from tests.support.cli import DONE, FIX, MATHY, scripted_model
from tests.support.engines import web_server
from tests.support.hub import loopback_hub
from tests.support.projects import write_files
from tests.support.runs import chat, write_rows
from tests.support.scripted import act

CHANGE = """
[[task]]
id = "add-{0}"
kind = "logic"
project = "project"
request = "Fix add, for ticket {0}"
solution = [{{ path = "mathy.py", find = "a - b", replace = "a + b" }}]
check = "import mathy; assert mathy.add({0}, 1) == {0} + 1"
"""
QUESTION = """
[[task]]
id = "where-{0}"
kind = "locate"
project = "project"
request = "Where is add defined? It is for ticket {0}"
answer = ["mathy"]
"""
ANSWER = act("done", Summary="add is in mathy.py, line 1")
SYNTH_FILES = 3000


def collect(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    yield Job(python("training.collect", inputs.sessions(megabytes), "--out", "traces.jsonl"))


def traces(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    yield Job(python("training.traces", "list", "--file", inputs.traces(megabytes) / "traces.jsonl"))


def redact(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    yield Job(python("training.redact", _one_log(inputs, megabytes, home)), filters=True)


def teich(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    yield Job([peer("teich"), "anonymize", _one_log(inputs, megabytes, home), "--output", "clean.jsonl"])


def _one_log(inputs: Inputs, megabytes: int, home: Path) -> Path:
    logs = sorted(inputs.sessions(megabytes).rglob("*.jsonl"))
    (home / "log.jsonl").write_bytes(b"".join(log.read_bytes() for log in logs))
    return home / "log.jsonl"


def synth(inputs: Inputs, count: int, home: Path) -> Iterator[Job]:
    project = inputs.project(min(count * 10, SYNTH_FILES))
    yield Job(python("training.synth", project, "--count", count, "--seed", SEED, "--out", "traces.jsonl"))


def dataset(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    """The rows stay with their traces, for `report`."""
    folder, recipe = inputs.traces(megabytes), inputs.recipe() / "real.toml"
    yield Job(python("training.dataset", folder / "traces.jsonl", "--recipe", recipe, "--out", folder / "rows"))


def train(inputs: Inputs, rows: int, home: Path) -> Iterator[Job]:
    write_rows(home / "rows/train.jsonl", map(chat, range(rows)))
    write_rows(home / "rows/valid.jsonl", map(chat, range(rows, rows + rows // 20)))
    yield Job(python("training.train", inputs.recipe() / "tiny.toml", "--data", "rows", "--out", "run"))


def export(inputs: Inputs, millions: int, home: Path) -> Iterator[Job]:
    """The export stays with its run, for `publish`."""
    run = inputs.random_model(millions) / "run"
    shutil.rmtree(run / "export", ignore_errors=True)
    yield Job(python("training.export", run))


def evaluate(inputs: Inputs, tasks: int, home: Path) -> Iterator[Job]:
    """As in the standard suite, five tasks in thirteen change nothing."""
    suite = "".join((QUESTION if number * 5 % 13 < 5 else CHANGE).format(number) for number in range(tasks))
    write_files(home, {"project/mathy.py": MATHY, "suite.toml": suite})
    with scripted_model(*[_solver] * (2 * tasks)) as (model, _):
        yield Job(python("training.evaluate", *model, "--suite", "suite.toml", "--baselines", "none"))


def _solver(messages: list[dict[str, str]]) -> str:
    task = max(index for index, message in enumerate(messages) if "for ticket" in message["content"])
    if "Where is add" in messages[task]["content"]:
        return ANSWER if messages[task + 1 :] else act("locate", Name="add")
    return DONE if messages[task + 1 :] else FIX


def report(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    if not (rows := inputs.traces(megabytes) / "rows").exists():
        run_untimed(dataset(inputs, megabytes, home), home)
    yield Job(python("training.report", rows))


def publish(inputs: Inputs, millions: int, home: Path) -> Iterator[Job]:
    if not ((run := inputs.random_model(millions) / "run") / "export").exists():
        run_untimed(export(inputs, millions, home), home)
    yield from _to_a_loopback_hub(home, run, "--skip-gate")


def publish_data(inputs: Inputs, megabytes: int, home: Path) -> Iterator[Job]:
    yield from _to_a_loopback_hub(home, inputs.traces(megabytes) / "traces.jsonl")


def _to_a_loopback_hub(home: Path, *arguments: object) -> Iterator[Job]:
    with loopback_hub() as hub:
        yield Job(python("training.publish", *arguments), hub_settings(hub, home))


def doctor(inputs: Inputs, logs: int, home: Path) -> Iterator[Job]:
    write_files(home / ".claude/projects", {f"project{number % 20}/{number}.jsonl": "" for number in range(logs)})
    with web_server(lambda path, body: (200, {"version": "0.24.0"})) as (ollama, _):
        yield Job(python("training.doctor"), {"OLLAMA_HOST": ollama})


ROWS = {
    "collect": Row(collect, 30, 300, "MB of logs"),
    "traces": Row(traces, 30, 300, "MB of logs"),
    "redact": Row(redact, 3, 30, "MB of logs"),
    "teich": Row(teich, 3, 30, "MB of logs", beside="redact"),
    "synth": Row(synth, 30, 3000, "traces"),
    "dataset": Row(dataset, 3, 300, "MB of logs"),
    "train": Row(train, 450, 4500, "rows"),
    "export": Row(export, 150, 1500, "million parameters"),
    "evaluate": Row(evaluate, 20, 2040, "tasks"),
    "report": Row(report, 3, 300, "MB of logs"),
    "publish": Row(publish, 150, 1500, "million parameters"),
    "publish-data": Row(publish_data, 30, 300, "MB of logs"),
    "doctor": Row(doctor, 300, 3000, "logs"),
}
