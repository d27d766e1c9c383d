"""The card's own snippets, run as they stand against the private repository."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import real
from tests.support.hub import TOKEN
from tests.support.publishing import BROKEN, LOCATE, REPO, publish
from training.publish import wheel

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the shell snippets are POSIX")


@pytest.fixture
def snippet(hub, run):
    assert publish(run).status == 0
    card = hub.repo(REPO).files["README.md"].decode()
    return lambda heading: re.search(rf"### {heading}\n.*?```\w+\n(.*?)```", card, re.DOTALL)[1]


def shell(script, folder, environment):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needed(requirements, extras, found):
    """The installed distributions that these requirements lead to."""
    for requirement in map(Requirement, requirements or ()):
        applies = not requirement.marker or any(requirement.marker.evaluate({"extra": x}) for x in ("", *extras))
        if applies and requirement.name not in found:
            found[requirement.name] = metadata.distribution(requirement.name)
            needed(found[requirement.name].requires, requirement.extras, found)
    return found


def fresh_environment(folder, requirements):
    """It holds what the runner declares and nothing else, linked from this one so that nothing is compiled."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for distribution in needed([*requirements, "pip"], ["embedded"], {}).values():
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    for name, module in {"pip": "pip", "hf": "huggingface_hub.cli.hf"}.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec python -m {module} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}", "PYTHONPATH": "", "PIP_NO_INDEX": "1"}


def requirements_of(path):
    with zipfile.ZipFile(path) as archive:
        (details,) = (entry for entry in zipfile.Path(archive).iterdir() if entry.name.endswith(".dist-info"))
        return metadata.PathDistribution(details).requires


def test_the_runner_installs_from_the_repository_and_solves_a_task(hub, snippet, tmp_path):
    fresh = fresh_environment(tmp_path / "venv", requirements_of(wheel.write_wheel(tmp_path)))
    environment = hub.environment(tmp_path / "other-user", TOKEN) | fresh
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "stats.py").write_text(BROKEN)
    shell(snippet("The runner").rstrip() + " --yes", tmp_path / "project", environment)
    assert (tmp_path / "project" / "stats.py").read_text() == BROKEN.replace("totl", "total")
    where = "import python_vibe as p, importlib.util as u; print(p.__file__, u.find_spec('training'))"
    assert re.fullmatch(
        rf"{tmp_path}/venv/\S+ None\n", shell(f'python -c "{where}"', tmp_path / "project", environment)
    )


def test_the_ollama_snippet_answers(hub, snippet, ollama, tmp_path):
    folders = [Path(real.need_program("ollama")).parent, Path(sys.executable).parent, os.defpath]
    environment = hub.environment(tmp_path / "other-user", TOKEN) | {"OLLAMA_HOST": ollama["OLLAMA_HOST"]}
    assert LOCATE in shell(snippet("Ollama"), tmp_path, environment | {"PATH": os.pathsep.join(map(str, folders))})


@pytest.mark.parametrize("library", ["peft", "mlx-lm"])
def test_a_python_snippet_answers_as_the_tuned_model(snippet, capsys, library):
    real.need_module(library.replace("-", "_"))
    exec(snippet(library), {})
    assert capsys.readouterr().out.strip() == LOCATE


def test_the_wheel_holds_every_tracked_file_of_the_runner():
    git = [real.need_program("git"), "ls-files", "python_vibe"]
    tracked = subprocess.run(git, cwd=real.REPO, capture_output=True, text=True).stdout.splitlines()
    assert {name for name in tracked if (real.REPO / name).exists()} <= wheel.runner_files().keys()


def test_outside_a_checkout_the_wheel_is_built_from_the_installed_package(tmp_path, monkeypatch):
    built = wheel.write_wheel(tmp_path / "from-checkout")
    with zipfile.ZipFile(built) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "site" / "python_vibe" / ".env").write_text("stray")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(wheel, "PACKAGE", tmp_path / "site" / "python_vibe")
    assert wheel.write_wheel(tmp_path / "installed").read_bytes() == built.read_bytes()
    (tmp_path / "site" / "python_vibe" / "cli.py").write_text("changed")
    assert wheel.write_wheel(tmp_path / "installed").name != built.name
