"""The export folder: what it holds, when it is made again, and what survives a failure."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from python_vibe.errors import UserError
from python_vibe.files import claimed
from tests.support.exports import export_status, exported, save_adapter
from tests.support.real import REPO
from tests.support.runs import one_error
from tests.support.tiny import save_tiny
from training.export import build
from training.export.folder import current_export, export, fetch_base_of

KILLED = """
import os, sys
from training.export import __main__, build
build.check = lambda *arguments: os._exit(9)
__main__.main(sys.argv[1:])
"""


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_exporting_again_does_nothing_and_keeps_the_evaluation(run, monkeypatch, capsys):
    folder = exported(run).parent
    (folder / "evaluation.json").write_text("{}")
    before = contents(folder)
    monkeypatch.delattr(build, "build")
    assert export_status(run, "--quant", "f16") == 0
    assert "Up to date" in capsys.readouterr().out
    assert export(run, folder) == current_export(run, folder)
    assert contents(folder) == before


def test_a_changed_adapter_or_a_damaged_file_is_exported_again(run, tiny_llama):
    file = exported(run)
    whole = contents(file.parent)
    for damage in (lambda: file.write_bytes(whole[file.name][:-4] + b"oops"), file.with_name("Modelfile").unlink):
        damage()
        assert current_export(run, file.parent) is None
        assert contents(exported(run).parent) == whole
    config = run / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": 6}))
    rescaled = exported(run).read_bytes()
    save_adapter(tiny_llama, run, spread=0.03)
    assert len({whole[file.name], rescaled, exported(run).read_bytes()}) == 3


def test_another_quantisation_leaves_one_gguf_and_the_users_own_files(run):
    (exported(run).parent / "notes.txt").write_text("mine")
    names = {"Modelfile", "template", "system", "params", "export.json", "notes.txt", "tiny-q8_0.gguf"}
    assert set(contents(exported(run, "q8_0").parent)) == names


def test_exporting_again_keeps_earlier_choices_and_an_edited_modelfile(run):
    folder = exported(run, "f16", "--safetensors").parent
    before = contents(folder)
    (folder / "Modelfile").write_text("mine")
    assert export_status(run, "--lora-gguf") == 0
    after = contents(folder)
    assert set(after) - set(before) == {"lora/tiny-lora.gguf", "Modelfile.edited"}
    assert [name for name in before if after[name] != before[name]] == ["export.json"]
    assert after["Modelfile.edited"] == b"mine"


def test_no_file_holds_a_local_path_or_the_users_name(tmp_path):
    home = tmp_path / "home/quentin"
    base = save_tiny(home / "quentin-base")
    for name, key in (("config.json", "_name_or_path"), ("tokenizer_config.json", "name_or_path")):
        (base / name).write_text(json.dumps(json.loads((base / name).read_text()) | {key: str(base)}))
    save_adapter(base, home / "quentin-run")
    files = contents(exported(home / "quentin-run", "q8_0", "--safetensors", "--lora-gguf").parent)
    assert len(files) > 10
    assert [name for name, data in files.items() if b"quentin" in data or str(tmp_path).encode() in data] == []


def test_a_local_base_is_found_again_without_its_path_in_the_export(run, tiny_llama, tmp_path):
    record = export(run, run / "export")
    assert fetch_base_of(run / "export", record) == tiny_llama
    with pytest.raises(UserError, match="local base"):
        fetch_base_of((run / "export").rename(tmp_path / "moved"), record)
    assert fetch_base_of(tmp_path / "elsewhere", export(run, tmp_path / "elsewhere")) == tiny_llama


def test_a_killed_export_leaves_the_previous_one_whole_and_its_draft_is_cleared(run):
    folder = exported(run).parent
    before, names = contents(folder), set(run.iterdir())
    assert subprocess.run([sys.executable, "-c", KILLED, run, "--quant", "q8_0"], cwd=REPO).returncode == 9
    assert contents(folder) == before
    assert list(run.glob(".*/new/*.gguf"))
    exported(run, "q8_0")
    assert set(run.iterdir()) == names


def test_too_little_disk_is_refused_first_and_the_previous_export_stays(run, monkeypatch, capsys):
    folder = exported(run).parent
    before, usage = contents(run), shutil.disk_usage(run)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage._replace(free=len(before["export/tiny-f16.gguf"]) // 3)
    )
    monkeypatch.delattr(build, "write_merged")
    assert export_status(run, "--quant", "q8_0") == 1
    assert "GB free" in one_error(capsys)
    assert contents(run) == before
    assert current_export(run, folder)


def test_two_exports_never_write_one_folder(run, capsys):
    with claimed(run / "export"), ThreadPoolExecutor() as other:
        assert other.submit(export_status, run).result() == 1
    assert "another command is writing" in one_error(capsys)


def test_an_export_caught_between_two_renames_comes_back_when_it_is_read(run, monkeypatch):
    before, rename = contents(exported(run).parent), Path.rename
    with monkeypatch.context() as killed:
        killed.setattr("python_vibe.files._settle", lambda path: None)
        killed.setattr(Path, "rename", lambda path, to: sys.exit() if path.name == "new" else rename(path, to))
        with pytest.raises(SystemExit):
            export(run, run / "export", "q8_0")
    assert not (run / "export").exists()
    assert current_export(run, run / "export")
    assert contents(run / "export") == before


def test_the_merged_folder_stops_where_a_turn_ends_whatever_the_base_says(tmp_path):
    base = save_tiny(tmp_path / "base", eos_token_id=600)
    (base / "generation_config.json").unlink()
    save_adapter(base, tmp_path / "run")
    merged = exported(tmp_path / "run", "f16", "--safetensors").with_name("merged")
    assert json.loads((merged / "generation_config.json").read_text())["eos_token_id"] == [602, 600]


def test_what_is_not_ours_is_never_replaced(run, capsys):
    before = contents(run)
    for out in (run, run / "manifest.json"):
        assert export_status(run, "--out", out) == 1
        assert "already holds other files" in one_error(capsys)
    assert contents(run) == before
    (mine := exported(run).with_name("merged")).mkdir()
    assert export_status(run, "--safetensors") == 1
    assert str(mine) in one_error(capsys)


def test_an_adapter_from_stock_peft_needs_no_manifest(run):
    (run / "manifest.json").unlink()
    file = exported(run)
    assert b"python_vibe.protocol" not in file.read_bytes()
    assert not file.with_name("system").exists()


def test_export_never_loads_torch(run):
    script = (
        "import sys; from training.export.__main__ import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, run], cwd=REPO, check=True)
