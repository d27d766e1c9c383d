"""The command that a missing extra comes with."""

import json
import shlex
import sys

import pytest

from python_vibe.errors import UserError, require
from python_vibe.installation import install_advice

FROM_A_CLONE = 'In a clone of python-vibe, run: pip install ".[train]"'


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes the records that pip leaves."""

    def record(url=None, extras=("train", "embedded"), **origin):
        folder = tmp_path / "python_vibe_lab-1.dist-info"
        folder.mkdir()
        lines = ["Name: python-vibe-lab", *(f"Provides-Extra: {extra}" for extra in extras)]
        (folder / "METADATA").write_text("\n".join(lines))
        if url:
            (folder / "direct_url.json").write_text(json.dumps({"url": url, **origin}))
        monkeypatch.syspath_prepend(tmp_path)

    return record


def command(extra):
    return shlex.split(install_advice(extra).removeprefix("Run: "))


def test_a_wheel_is_named_by_its_path_for_this_interpreter(install, tmp_path):
    wheel = tmp_path / "l'été 100%.whl"
    wheel.touch()
    install(wheel.as_uri(), archive_info={})
    assert command("train,embedded") == [sys.executable, "-m", "pip", "install", f"{wheel}[train,embedded]"]


def test_an_editable_clone_stays_editable(install, tmp_path):
    install(tmp_path.as_uri(), dir_info={"editable": True})
    assert command("train")[-2:] == ["--editable", f"{tmp_path}[train]"]


@pytest.mark.parametrize(
    ("url", "named"),
    [("ssh://git@example.com/v.git", "ssh://git@example.com/v.git"), ("file:///v é", "file://localhost/v%20%C3%A9")],
)
def test_a_git_install_stays_at_its_commit(install, url, named):
    install(url, vcs_info={"vcs": "git", "commit_id": "c0ffee"})
    assert command("train")[-1] == f"python-vibe-lab[train] @ git+{named}@c0ffee"


def test_an_environment_without_pip_gets_uv(install, monkeypatch):
    install("https://example.com/v.whl", archive_info={})
    monkeypatch.setitem(sys.modules, "pip", None)
    target = "python-vibe-lab[train] @ https://example.com/v.whl"
    assert command("train") == ["uv", "pip", "install", "--python", sys.executable, target]


@pytest.mark.parametrize(
    "origin",
    [{}, {"url": "file:///deleted/since.whl"}, {"url": "https://example.com/runner.whl", "extras": ["embedded"]}],
)
def test_with_no_origin_that_has_the_extra_the_advice_is_a_clone(install, origin):
    install(**origin)
    with pytest.raises(UserError) as stopped:
        require("train", "json", "no_such_module")
    assert str(stopped.value) == f"no_such_module is not installed. {FROM_A_CLONE}"
