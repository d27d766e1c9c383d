import pytest

from python_vibe.cli import build_parser
from python_vibe.errors import UserError
from python_vibe.settings import Settings, config_path, load_settings
from tests.support.projects import write_files


def configure(text):
    write_files(config_path().parent, {"config.toml": text})


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch):
    assert load_settings().model == "ollama:qwen2.5-coder:7b"
    configure('\ufeffmodel = "ollama:file"\r\ncontext_size = 4096\r\n')
    assert load_settings(model=None) == Settings("ollama:file", context_size=4096)
    monkeypatch.setenv("PYTHON_VIBE_MODEL", "ollama:variable")
    assert load_settings(model=None).model == "ollama:variable"
    assert load_settings(model=build_parser().parse_args(["chat", "--tiny"]).model).model == "ollama:qwen2.5-coder:0.5b"


def test_nothing_in_the_project_changes_a_setting(tmp_path, monkeypatch):
    theirs = 'model = "ollama:theirs"\n'
    write_files(tmp_path, {"python-vibe/config.toml": theirs, "config.toml": theirs, "model.gguf": ""})
    write_files(
        tmp_path, {"pyproject.toml": f"[tool.python-vibe]\n{theirs}", ".env": "PYTHON_VIBE_MODEL=ollama:theirs"}
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert load_settings() == Settings()
    configure('model = "model.gguf"')
    assert load_settings().model == str(config_path().parent / "model.gguf")


@pytest.mark.parametrize("text", ["yes = true", "modle = 'x'", "model = ", "model = 3", "context_size = 0"])
def test_a_wrong_setting_names_the_file(text):
    configure(text)
    with pytest.raises(UserError, match=r"config\.toml"):
        load_settings()
