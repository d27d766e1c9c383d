"""Driving `training.publish`, and a tiny run that has learnt one task by heart."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import NamedTuple

from python_vibe.console import exit_status
from python_vibe.files import sha256_of
from tests.support.scripted import act
from tests.support.suites import figures, results
from training.evaluate.gate import store_evaluation
from training.publish.__main__ import main

BASE_MODEL, REPO = "maker/tiny-base", "me/python-vibe-tiny"
BROKEN = "def average(numbers):\n    total = sum(numbers)\n    return totl / len(numbers)\n"
REQUEST = "Fix the NameError in stats.py"
PATCH = act("patch", Path="stats.py", Find="totl", Replace="total")
LOCATE = act("locate", Name="add")
SUMMARY = "The quarterly average of the Zanzibar ledger now uses total"


class Published(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def checks(self):
        return {check["name"]: check["status"] for check in self.json["checks"]}

    @property
    def error(self):
        """The last line of standard error, which must be the only error."""
        lines = self.err.splitlines()
        assert self.status
        assert [line for line in lines if line.startswith("error: ")] == lines[-1:]
        return lines[-1]


def publish(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = exit_status(partial(main, list(map(str, arguments))))
    return Published(status, out.getvalue(), err.getvalue())


def gguf_of(run):
    (path,) = (run / "export").glob("*.gguf")
    return path


def judge(run, *, base, tuned, suite="written", kind="misspelt"):
    """Store the verdict on 20 tasks, of which each model solved so many."""
    found = figures(*(results(**{kind: ("s" * solved).ljust(20, ".")}) for solved in (base, tuned)), suite)
    found.bundled = suite == "written"
    store_evaluation(gguf_of(run), sha256_of(gguf_of(run)), [found])


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
