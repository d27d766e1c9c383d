"""A two-task suite, made-up results and a made-up export."""

from training.cases import Case
from training.evaluate.figures import figures_of
from training.evaluate.results import Result, Step
from training.evaluate.suite import Suite
from training.export.record import RECORD, Check, Export
from training.records import write_record

SUITE = """
first = { constant = ["patch"] }

[[task]]
id = "limit"
kind = "constant"
project = "project"
request = "Set LIMIT to 8"
solution = [{ path = "a.py", find = "LIMIT = 3", replace = "LIMIT = 8" }]
check = "import a; assert a.LIMIT == 8"

[[task]]
id = "where"
kind = "locate"
project = "project"
request = "Where is LIMIT?"
answer = ['a\\.py', '\\b1\\b']
example = "a.py:1"
"""


def results(text="", **kinds):
    """One letter a task: s for solved by an edit, u for an unwanted edit, a dot for no edit."""
    return [
        Result(
            id=f"{kind}-{number}",
            kind=kind,
            solved=mark == "s",
            unwanted_edit=mark == "u",
            diff="" if mark == "." else "+x",
            replies=1,
            transcript=[Step("prompt", f"Task {kind}-{number}"), Step("model", text)],
        )
        for kind, marks in kinds.items()
        for number, mark in enumerate(marks)
    ]


def figures(base, tuned, name="generated", method="agent", **others):
    suite = Suite(name, [Case(result.id, result.kind, "", {}) for result in tuned], 1, 1, method)
    return figures_of(suite, {**others, "base": base, "tuned": tuned})


def fake_export(folder):
    """An export folder whose GGUF file, which is returned, only a scripted engine can stand in for."""
    check = Check(held_out=False, awkward_tokens=1, positions=1, agreement=1, divergence=0, adapter_effect=1)
    source = {"base_model": "some/base", "base_revision": "1", "onto": None, "adapter_sha256": "", "inputs": ""}
    record = Export(file="tiny.gguf", quant="q8_0", tensor_types={}, files={}, check=check, **source)
    write_record(folder / RECORD, record)
    (folder / record.file).write_bytes(b"tuned")
    return folder / record.file
