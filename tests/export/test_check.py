"""The self-check passes a right export, and fails each planted fault."""

import dataclasses
import json

import pytest

from tests.support.exports import export_status, exported, finish_run, save_adapter
from tests.support.real import smol_folder
from tests.support.runs import chat, one_error, write_rows
from training.export import gguf_file, lora, vocabulary
from training.export.record import read_export
from training.export.weights import Weights


def drop_the_adapter(patch):
    patch.setattr(Weights, "merged", lambda weights, name, _: weights.base(name))


def halve_the_adapter(patch):
    merged = Weights.merged
    patch.setattr(Weights, "merged", lambda w, name, _: lambda rows: (merged(w, name)(rows) + w.base(name)(rows)) / 2)


def forget_to_reorder(patch):
    patch.setattr(gguf_file, "in_llama_cpp_order", lambda name, rows, config: rows)


def misread_rope(patch):
    patch.setattr(gguf_file, "rope_of", lambda config: {"rope_theta": 10.0})


def misname_the_splitter(patch):
    patch.setattr(vocabulary, "splitter_of", lambda spec: "gpt-2")


def embed_another_template(patch):
    patch.setattr(vocabulary, "jinja_template", lambda tokenizer: "{% for m in messages %}{{ m.content }}{% endfor %}")


@pytest.mark.parametrize(
    ("plant", "finding"),
    [
        (drop_the_adapter, "does not match the adapter"),
        (halve_the_adapter, "does not match the adapter"),
        (forget_to_reorder, "KL divergence"),
        (misread_rope, "KL divergence"),
        (misname_the_splitter, "other token ids"),
        (embed_another_template, "chat template"),
    ],
)
def test_a_planted_fault_fails_the_export_and_leaves_no_file(run, monkeypatch, capsys, plant, finding):
    before = set(run.iterdir())
    plant(monkeypatch)
    assert export_status(run, "--quant", "f16") == 1
    assert finding in one_error(capsys)
    assert set(run.iterdir()) == before


@pytest.fixture(scope="module")
def smol_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smol")
    save_adapter(smol_folder(), folder, spread=0.005)
    return folder


def test_a_real_model_passes_when_rounded_to_four_bits(smol_run):
    figures = read_export(exported(smol_run, "q4_k_m").parent).check
    assert figures.agreement > 0.6
    assert figures.adapter_effect == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("plant", [drop_the_adapter, forget_to_reorder])
def test_four_bit_rounding_does_not_hide_a_fault_in_a_real_model(smol_run, tmp_path, monkeypatch, capsys, plant):
    plant(monkeypatch)
    assert export_status(smol_run, "--quant", "q4_k_m", "--out", tmp_path) == 1
    assert "does not match the adapter" in one_error(capsys)


@pytest.mark.parametrize("plant", [drop_the_adapter, halve_the_adapter])
def test_a_fault_is_found_in_an_adapter_too_mild_to_move_predictions(tiny_qwen, tmp_path, monkeypatch, capsys, plant):
    save_adapter(tiny_qwen, tmp_path, spread=0.001)
    plant(monkeypatch)
    assert export_status(tmp_path) == 1
    assert "of the adapter's update" in one_error(capsys)


@pytest.mark.parametrize("spread", [0, 1e-7])
def test_an_adapter_that_changes_next_to_nothing_passes(tiny_qwen, tmp_path, spread):
    save_adapter(tiny_qwen, tmp_path, spread)
    assert read_export(exported(tmp_path, "q8_0").parent).check.adapter_effect is None


def test_held_out_rows_are_used_and_none_of_their_text_is_kept(run, tiny_llama, tmp_path, capsys):
    unusable = {"messages": [{"role": "user", "content": "no reply"}]}
    write_rows(tmp_path / "rows/valid.jsonl", [unusable, chat(1, "Summary: zanzibar"), chat(2, "zanzibar " * 300)])
    write_rows(tmp_path / "rows/train.jsonl", [chat(0)])
    finish_run(tiny_llama, run, tmp_path / "rows")
    folder = exported(run, "q8_0").parent
    figures = read_export(folder).check
    assert figures.held_out
    assert str(figures) in capsys.readouterr().out
    assert not any(b"zanzibar" in path.read_bytes() for path in folder.iterdir())


def test_without_its_dataset_a_run_is_checked_on_built_in_text_and_says_so(run, tiny_llama, tmp_path, capsys):
    finish_run(tiny_llama, run, tmp_path / "deleted")
    assert export_status(run, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["status"], result["quant"], result["check"]["held_out"]) == ("exported", "q8_0", False)


def test_a_dataset_that_was_rebuilt_since_training_is_not_used(run, tiny_llama, tmp_path):
    write_rows(tmp_path / "rows/train.jsonl", [chat(0)])
    finish_run(tiny_llama, run, tmp_path / "rows")
    write_rows(tmp_path / "rows/valid.jsonl", [chat(0)])
    folder = exported(run).parent
    assert not read_export(folder).check.held_out
    assert (folder / "system").read_text() == chat(0)["messages"][0]["content"]  # as in training


def test_weights_that_are_not_finite_are_refused(run, monkeypatch, capsys):
    read = lora.read_adapter
    monkeypatch.setattr(lora, "read_adapter", lambda folder: dataclasses.replace(read(folder), scale=float("nan")))
    assert export_status(run) == 1
    assert "not finite" in one_error(capsys)
