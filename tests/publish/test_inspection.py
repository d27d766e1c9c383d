"""The scan of what the command cannot be made to produce: edited source, and metadata in files of weights."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support.cli import TOKEN as SECRET
from training.publish.privacy import Inspection


def findings(look):
    inspection = Inspection([], [])
    look(inspection)
    check = inspection.check("Remove it")
    return check.detail if check.status == "failed" else ""


def test_the_runners_own_source_is_clean():
    assert findings(Inspection.runner) == ""


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("python_vibe/cli.py", 'PASSWORD = "tr0ub4dor-and-3"'),
        ("python_vibe/cli.py", 'MODEL = "/home/odalys/model.gguf"'),
        ("python_vibe/secrets/vendors.py", f"# {SECRET}"),
    ],
)
def test_an_edited_runner_is_caught(tmp_path, monkeypatch, name, line):
    (tmp_path / "edited.py").write_text(line)
    monkeypatch.setenv("LOGNAME", "odalys")
    monkeypatch.setattr("training.publish.privacy.runner_files", lambda: {name: tmp_path / "edited.py"})
    assert name in findings(Inspection.runner)


def test_gguf_metadata_is_read_but_not_its_vocabulary(tmp_path, monkeypatch):
    import gguf

    monkeypatch.setenv("LOGNAME", "odalys")
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_array("numbers", [1.5, 2.5])
    writer.add_bool("flag", True)
    writer.add_uint64("size", 7)
    writer.add_name("/data/runs/one")
    writer.add_tags(["by odalys"])
    writer.add_token_list(["odalys", "/usr/bin"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    found = findings(lambda inspection: inspection.made("m.gguf", tmp_path / "m.gguf"))
    assert "general.name (local path)" in found
    assert "general.tags (user-name)" in found
    assert "tokens" not in found


def test_safetensors_metadata_is_read(tmp_path):
    save_file({"a": np.zeros(1)}, tmp_path / "a.safetensors", {"origin": "~/runs/one"})
    assert "origin (local path)" in findings(lambda inspection: inspection.made("a", tmp_path / "a.safetensors"))
