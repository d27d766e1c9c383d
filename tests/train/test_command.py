import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import bitsandbytes
import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file, save_file

from tests.support.runs import Run, before_step, chat, one_error, plain_loss, relative_error, write_rows
from tests.support.tiny import save_tiny
from training.base_model import load_tokenizer
from training.examples import read_examples
from training.manifest import read_manifest
from training.recipe import Train, load_recipe
from training.train.__main__ import main
from training.train.backend import learning_rate, start_afresh
from training.train.group import Group
from training.train.hardware import detect
from training.train.plan import plan_steps
from training.train.torch_backend import TorchBackend, load_model


@pytest.fixture
def run(tmp_path, tiny_qwen):
    return Run(tmp_path, tiny_qwen)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_adapter_loads_in_stock_peft_and_scores_what_its_manifest_says(run, tiny_qwen, capsys):
    assert run("--json") == 0
    manifest = read_manifest(run.out)
    assert json.loads(capsys.readouterr().out)["manifest"]["steps"] == manifest.steps == 6
    assert {path.name for path in run.out.iterdir()} == {
        *("adapter_config.json", "adapter_model.safetensors", "manifest.json", "metrics.jsonl")
    }
    valid = read_examples(run.data / "valid.jsonl", load_tokenizer(tiny_qwen))
    loss = plain_loss(AutoPeftModelForCausalLM.from_pretrained(run.out), valid).item()
    assert loss == pytest.approx(manifest.losses.valid, rel=1e-4)
    assert loss < 0.9 * manifest.losses.valid_before
    assert [step for step, _ in run.metrics("valid_loss")] == [0, 2, 4, 6]
    assert [step for step, speed in run.metrics("tokens_per_second") if speed > 0] == [1, 2, 3, 4, 5, 6]


def test_a_run_ends_where_a_plain_loop_with_adamw_and_clipping_ends(run, tiny_qwen):
    assert run("--set", "train.valid_rows=0") == 0
    recipe, tokenizer = load_recipe(run.recipe), load_tokenizer(tiny_qwen)
    plain = TorchBackend(recipe, tiny_qwen, tokenizer, detect(recipe), Group())
    start_afresh(plain, 0)
    examples = read_examples(run.data / "train.jsonl", tokenizer)
    optimiser = torch.optim.AdamW([p for p in plain.model.parameters() if p.requires_grad], weight_decay=0.1)
    for number, indices in enumerate(plan_steps(examples, 3, 1, 0)):
        plain_loss(plain.model, [examples[index] for index in indices]).backward()
        assert torch.nn.utils.clip_grad_norm_(plain.model.parameters(), 0.5) > 0.5
        optimiser.param_groups[0]["lr"] = learning_rate(recipe.train, number, 6)
        optimiser.step()
        optimiser.zero_grad()
    assert relative_error(run.weights(), plain.weights()) < 1e-3


def test_the_rate_climbs_to_its_peak_and_falls_to_its_floor():
    rates = [learning_rate(Train(learning_rate=1, warmup=0.1), step, 100) for step in range(100)]
    assert 0 < rates[0] < 0.1
    assert (rates[:11], rates[10:]) == (sorted(rates[:11]), sorted(rates[10:], reverse=True))
    assert (rates[10], rates[-1]) == pytest.approx((1, 0.1))


def test_qlora_trains_in_nf4_with_double_quantisation(run, tiny_qwen):
    recipe = load_recipe(run.recipe, ["quantisation=nf4"])
    layers = [
        m for m in load_model(recipe, tiny_qwen, detect(recipe)).modules() if type(m) is bitsandbytes.nn.Linear4bit
    ]
    assert [(m.weight.quant_type, m.weight.quant_state.nested) for m in layers] == [("nf4", True)] * 14
    argv = ["python-vibe-0.5b", *run.argv("--set", f"base_model={tiny_qwen}", "train.learning_rate=0.01")[1:]]
    assert main(argv) == 0
    manifest = read_manifest(run.out)
    assert manifest.losses.valid < 0.9 * manifest.losses.valid_before
    assert "bitsandbytes" in manifest.versions


def test_a_base_on_the_hub_leaves_its_id_and_commit_and_no_local_path(run, tiny_qwen, tmp_path, monkeypatch):
    commit, cache = "c0ffee" * 6 + "c0de", tmp_path / "hub" / "models--owner--tiny"
    shutil.copytree(tiny_qwen, cache / "snapshots" / commit)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert run("--set", "base_model=owner/tiny") == 0
    config = json.loads((run.out / "adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == ("owner/tiny", commit)
    assert read_manifest(run.out).base_revision == commit
    shareable = [content for path, content in files(run.out).items() if path.name != "manifest.json"]
    assert not any(str(tmp_path.parent).encode() in content for content in shareable)


def test_the_same_run_again_is_up_to_date_even_if_the_rows_were_saved_on_windows(run, capsys):
    assert run() == 0
    before, rows = files(run.out), run.data / "train.jsonl"
    rows.write_bytes(b"\xef\xbb\xbf" + rows.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert run("--overwrite", "--set", "train.checkpointing=true") == 0
    assert capsys.readouterr().out.endswith("is up to date\n")
    assert files(run.out) == before


def test_another_min_confidence_is_recorded_with_no_training(run):
    assert run() == 0
    before, trained = files(run.out), read_manifest(run.out).finished
    assert run("--dry-run", "--set", "min_confidence=0.7") == 0
    assert files(run.out) == before
    assert run("--set", "min_confidence=0.7") == 0
    manifest = read_manifest(run.out)
    assert (manifest.recipe.min_confidence, manifest.finished) == (0.7, trained)
    assert [path.name for path, content in files(run.out).items() if content != before[path]] == ["manifest.json"]


def test_an_adapter_that_records_no_resample_keeps_resampling(run):
    assert run() == 0
    assert not read_manifest(run.out).recipe.resample
    record = json.loads((run.out / "manifest.json").read_text())
    del record["recipe"]["resample"]
    (run.out / "manifest.json").write_text(json.dumps(record))
    assert read_manifest(run.out).recipe.resample


def test_a_finished_adapter_is_not_overwritten_unasked(tmp_path, tiny_qwen, capsys):
    base = shutil.copytree(tiny_qwen, tmp_path / "base")
    run = Run(tmp_path, base)
    assert run() == 0
    before = files(run.out)
    assert run("--set", "lora.rank=2") == 1
    assert "lora.rank was 4" in one_error(capsys)
    save_tiny(base, seed=1)
    assert run() == 1
    assert "base model's files have changed" in one_error(capsys)
    write_rows(run.data / "train.jsonl", map(chat, range(15)))
    assert run() == 1
    assert "data has changed" in one_error(capsys)
    assert files(run.out) == before


def test_someone_elses_adapter_is_not_overwritten(run, capsys):
    run.out.mkdir()
    (run.out / "adapter_config.json").write_text("{}")
    assert run() == 1
    assert "--overwrite" in one_error(capsys)
    assert list(files(run.out).values()) == [b"{}"]


def test_the_old_adapter_survives_until_the_new_one_is_complete(run, monkeypatch):
    assert run() == 0
    (run.out / "export").mkdir()
    (run.out / "export" / "model.gguf").write_text("kept")
    before, seen = files(run.out), {}
    before_step(monkeypatch, 4, lambda: seen.update(files(run.out)))
    assert run("--overwrite", "--set", "train.batch_size=4") == 0
    assert before.items() <= seen.items()
    assert files(run.out).keys() == before.keys()
    assert read_manifest(run.out).steps == len(run.metrics("loss")) == 4
    assert (run.out / "export" / "model.gguf").read_text() == "kept"


def test_a_second_run_is_kept_out_of_a_folder_in_use(run, monkeypatch, capsys):
    second = []
    with ThreadPoolExecutor() as other:
        before_step(monkeypatch, 3, lambda: second.extend([other.submit(run).result(), one_error(capsys)]))
        assert run() == 0
    assert second[0] == 1
    assert second[1].startswith(f"error: another command is writing to {run.out}")


def test_plain_rows_alone_are_enough_and_overlong_ones_are_dropped_whole(run, tiny_qwen, capsys):
    (run.data / "valid.jsonl").unlink()
    write_rows(run.data / "train.jsonl", [chat(1), chat(2, "long " * 300), chat(3)])
    assert run("--set", "max_length=200") == 0
    assert "Dropped 1 of the rows" in capsys.readouterr().err
    manifest = read_manifest(run.out)
    assert manifest.rows == {"train": 2, "valid": 0, "too_long": 1}
    short = read_examples(run.data / "train.jsonl", load_tokenizer(tiny_qwen))[::2]
    assert manifest.supervised_tokens == sum(sum(example.mask) for example in short)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (None, [], "not a folder with a train.jsonl"),
        ([], [], "has no rows"),
        ([chat(1), {"text": "hello"}], [], "train.jsonl:2 is not a row"),
        ([{"messages": [{"role": "user", "content": "hello"}]}], [], "no assistant turn"),
        ([chat(1)], ["max_length=20"], "longer than max_length (20)"),
        ([chat(1)], ["base_model=owner/absent"], "cannot fetch the model owner/absent"),
        ([chat(1)], ["train.report_to=swanlab"], "pip install swanlab"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, capsys, monkeypatch, rows, settings, message):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    shutil.rmtree(run.data)
    if rows is not None:
        write_rows(run.data / "train.jsonl", rows)
    assert run("--set", "train.seed=1", *settings) == 1
    assert message in one_error(capsys)
    assert not run.out.exists()


def test_an_unknown_key_on_the_command_line_is_a_wrong_call(run, capsys):
    assert run("--set", "lora.rnk=2") == 2
    assert "The nearest is lora.rank" in one_error(capsys)


@pytest.mark.parametrize("backend", ["torch", "mlx"])
@pytest.mark.parametrize("damage", ["cut short", "a tensor missing"])
def test_a_damaged_base_gets_one_line(tmp_path, tiny_qwen, capsys, backend, damage):
    weights = shutil.copytree(tiny_qwen, tmp_path / "base") / "model.safetensors"
    if damage == "cut short":
        weights.write_bytes(weights.read_bytes()[:50_000])
    else:
        save_file({name: t.clone() for name, t in load_file(weights).items() if "1.mlp.up" not in name}, weights)
    run = Run(tmp_path, weights.parent)
    assert run("--set", f"backend={backend}") == 1
    assert "cannot load" in one_error(capsys)
    assert not run.out.exists()


def test_a_damaged_tokenizer_gets_one_line(tmp_path, tiny_qwen, capsys):
    base = shutil.copytree(tiny_qwen, tmp_path / "base")
    (base / "tokenizer_config.json").write_text("{")
    assert Run(tmp_path, base)() == 1
    assert "cannot load the tokenizer" in one_error(capsys)


def test_the_manifest_says_where_the_rows_came_from(run):
    write_rows(run.data / "train.jsonl", [chat(1) | {"source": "codex"}, chat(2) | {"source": "codex"}, chat(3)])
    assert run() == 0
    manifest = read_manifest(run.out)
    assert (manifest.data, manifest.sources) == (str(run.data.resolve()), {"codex": 2, "": 1})
    assert manifest.recipe.train.checkpointing is False


def test_a_base_that_cannot_be_exported_is_named_before_the_run(run, tmp_path, capsys):
    assert run("--dry-run") == 0
    assert "warning" not in capsys.readouterr().err
    assert run("--dry-run", "--set", f"base_model={save_tiny(tmp_path / 'gemma', 'gemma2')}") == 0
    assert "warning: export does not support gemma2" in capsys.readouterr().err


def test_trackers_get_the_same_figures(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert run("--set", "train.report_to=tensorboard") == 0
    events = EventAccumulator(str(run.out / "trackers" / "tiny")).Reload()
    for key in ("loss", "valid_loss"):
        assert {event.step: event.value for event in events.Scalars(key)} == pytest.approx(dict(run.metrics(key)))
