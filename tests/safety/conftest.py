import sys

import pytest

from python_vibe.safety import sandbox
from tests.support.real import missing, need_program

SANDBOXES = [label for label, each in sandbox.MECHANISMS.items() if each.platform == sys.platform]


def use(label, monkeypatch, folder):
    if label == "bubblewrap":
        need_program("bwrap")
    monkeypatch.setattr(sandbox, "mechanism", lambda: label)
    if (trial := sandbox.run(["python", "-Sc", "pass"], folder)).status:
        missing(f"{label} does not work here: {trial.output}")
    return label


@pytest.fixture(params=SANDBOXES)
def mechanism(request, monkeypatch, tmp_path):
    return use(request.param, monkeypatch, tmp_path)


@pytest.fixture(params=[*SANDBOXES, None])
def any_form(request, monkeypatch, tmp_path):
    """Each sandbox, and then none."""
    return use(request.param, monkeypatch, tmp_path)
