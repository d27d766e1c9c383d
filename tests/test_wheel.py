"""The built wheel, away from the checkout."""

import json
import re
import zipfile

import pytest

from tests.support.cli import DONE, FIX, FIXED, MATHY, scripted_model
from tests.support.light import run_light
from tests.support.real import REPO, need_module

BUNDLED = "training/_bundled"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    need_module("hatchling")
    from hatchling.builders.wheel import WheelBuilder

    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(REPO)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(root, *folders):
    paths = (path.relative_to(root) for folder in folders for path in (root / folder).rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if not re.search(r"__pycache__|\.\w+_cache", str(path))}


def test_it_holds_the_packages_and_their_data_and_nothing_that_was_collected(installed):
    data = {f"{BUNDLED}/{name}" for name in files(REPO, "recipes", "eval", "data/samples")}
    held = {name for name in files(installed, ".") if ".dist-info/" not in name}
    assert held == files(REPO, "python_vibe", "training") | data
    for ending in ("recipes/demo.toml", "eval/written.toml", "/SKILL.md", "templates/page.html", "/catalogue.toml"):
        assert any(name.endswith(ending) for name in held), ending


def test_collect_traces_and_the_runner_need_no_extra(installed, tmp_path):
    (tmp_path / "mathy.py").write_text(MATHY)
    with scripted_model(FIX, DONE) as (flags, _):
        ran = run_light(installed, "python_vibe", "run", "Fix add", "--yes", *flags)
    assert (ran.returncode, (tmp_path / "mathy.py").read_text()) == (0, FIXED), ran.stderr

    samples = installed / BUNDLED / "data/samples"
    assert run_light(installed, "training.collect", samples, "--out", "traces.jsonl").returncode == 0
    traces = map(json.loads, (tmp_path / "traces.jsonl").read_bytes().splitlines())
    assert {trace["source"] for trace in traces} == {"claude-code", "codex"}
    listed = run_light(installed, "training.traces", "list", "--file", "traces.jsonl")
    assert (listed.returncode, "codex" in listed.stdout) == (0, True), listed.stderr


@pytest.mark.parametrize(
    "command",
    ["synth stdlib --out s", "dataset t --recipe demo --out d", "train demo", "evaluate --model m.gguf", "demo"],
)
def test_a_stage_names_its_missing_extra_in_one_line(installed, command, tmp_path):
    for name in ("t", "m.gguf"):
        (tmp_path / name).touch()
    ran = run_light(installed, *f"training.{command}".split())
    assert ran.returncode == 1
    assert re.fullmatch(r"error: \w+ is not installed\. .*pip install .*\[(train|embedded).*\n", ran.stderr)
