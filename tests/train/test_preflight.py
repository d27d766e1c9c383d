import json
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from python_vibe.console import exit_status
from python_vibe.errors import UserError
from python_vibe.formats.trace import read_traces, write_traces
from tests.support.runs import one_error
from tests.support.tiny import tiny_model
from training.manifest import read_manifest
from training.recipe import load_recipe
from training.train import data, hardware, preflight
from training.train.__main__ import main
from training.train.hardware import AS_STORED, Hardware
from training.train.shapes import KNOWN, shape_of

GIB = 2**30


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    free_disk(monkeypatch, 100e9)


def free_disk(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))


def with_card(monkeypatch, gib, major=8):
    card = SimpleNamespace(name="card", total_memory=gib * GIB, major=major, minor=0, multi_processor_count=40)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda index: card)


def with_small_cpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(hardware, "host_memory", lambda: 16 * GIB)


def with_mac(monkeypatch, gib):
    with_small_cpu(monkeypatch)
    # Metal lets one program have two thirds of a small Mac's memory.
    monkeypatch.setattr(hardware, "_for_mlx", lambda: Hardware("metal", "M1", gib * GIB * 2 / 3, 2e12, AS_STORED))


def train(*argv):
    return exit_status(partial(main, list(argv)))


@pytest.mark.parametrize(
    ("recipe", "machine"),
    [
        ("python-vibe-0.5b", partial(with_card, gib=4)),
        ("python-vibe-8b", partial(with_card, gib=12)),
        ("python-vibe-8b", partial(with_mac, gib=16)),
        ("demo", with_small_cpu),
    ],
)
def test_a_dry_run_estimates_with_no_network_and_writes_nothing(recipe, machine, monkeypatch, capsys, tmp_path):
    machine(monkeypatch)
    assert train(recipe, "--dry-run") == 0
    assert all(word in message for message in [capsys.readouterr().err] for word in ("memory", "download", "roughly"))
    assert not any(tmp_path.iterdir())


def test_the_everyday_recipe_becomes_qlora_on_cuda_and_says_so(monkeypatch, capsys):
    with_card(monkeypatch, 24)
    recipe = data.recipe_for_this_machine("python-vibe-8b", ["lora.rank=8"])
    assert (recipe.backend, recipe.quantisation, recipe.lora.rank) == ("torch", "nf4", 8)
    assert "has CUDA, so python-vibe-8b uses the recipe python-vibe-8b-cuda" in capsys.readouterr().err
    assert data.recipe_for_this_machine("python-vibe-8b", ["backend=mlx"]).backend == "mlx"


@pytest.mark.parametrize(("major", "precision"), [(6, "float32"), (7, "float16"), (8, "bfloat16"), (12, "bfloat16")])
def test_the_compute_type_follows_the_card(monkeypatch, major, precision):
    with_card(monkeypatch, 8, major)
    assert hardware.detect(load_recipe("python-vibe-0.5b")).precision == precision


@pytest.mark.parametrize(
    ("stored", "instructions", "precision"),
    [("bfloat16", True, "bfloat16"), ("bfloat16", False, "float32"), ("float32", True, "float32")],
)
def test_a_cpu_uses_bfloat16_only_where_it_is_fast_and_rounds_no_weight(monkeypatch, stored, instructions, precision):
    with_small_cpu(monkeypatch)
    monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: True)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: instructions)
    assert hardware.detect(load_recipe("demo"), stored).precision == precision


def test_bfloat16_is_refused_on_a_card_without_it(monkeypatch):
    with_card(monkeypatch, 8, major=7)
    with pytest.raises(UserError, match="has no bfloat16"):
        hardware.detect(load_recipe("python-vibe-0.5b", ["train.precision=bfloat16"]))


@pytest.mark.parametrize(
    ("recipe", "machine", "problem", "fits"),
    [
        ("python-vibe-8b", partial(with_card, gib=6), "GB of memory", "python-vibe-0.5b"),
        ("python-vibe-8b", partial(with_mac, gib=8), "GB of memory", "demo"),
        ("python-vibe-0.5b", with_small_cpu, "train.max_hours", "demo"),
    ],
)
def test_a_hopeless_run_is_refused_with_the_recipe_that_fits(recipe, machine, problem, fits, monkeypatch, capsys):
    machine(monkeypatch)
    assert train(recipe) == 1
    message = one_error(capsys)
    assert problem in message
    assert message.endswith(f"python -m training.train {fits}")
    assert not any(Path().iterdir())


def test_too_little_disk_stops_the_run_before_its_download(monkeypatch, capsys):
    with_card(monkeypatch, 24)
    free_disk(monkeypatch, 10e9)
    assert train("python-vibe-8b") == 1
    assert "HF_HOME" in one_error(capsys)


def test_sizes_agree_with_real_models(tiny_llama):
    shape = shape_of(load_recipe("demo", [f"base_model={tiny_llama}"]))
    model = tiny_model("llama", tie_word_embeddings=False)
    assert shape.body + shape.embeddings == sum(p.numel() for p in model.parameters() if p.dim() == 2)
    assert [round((s.body + s.embeddings) / 1e9, 2) for s in KNOWN.values()] == [0.13, 0.49, 7.62, 7.62]


def test_more_processes_take_less_time_and_checkpointing_less_memory():
    machine, work = Hardware("cuda", "card", 1e10, 1e13, "bfloat16"), preflight.Workload(1e6, 4096)
    recipe = load_recipe("python-vibe-0.5b", ["train.checkpointing=true"])
    one, two = (preflight.estimate(recipe, KNOWN[recipe.base_model], machine, work, count) for count in (1, 2))
    without = load_recipe("python-vibe-0.5b", ["train.checkpointing=false"])
    assert one.seconds == 2 * two.seconds
    assert preflight.estimate(without, KNOWN[recipe.base_model], machine, work).memory > 2 * one.memory


@pytest.mark.parametrize(("gib", "checkpointing"), [(4, True), (24, False)])
def test_activations_are_recomputed_only_where_memory_is_short(monkeypatch, capsys, gib, checkpointing):
    with_card(monkeypatch, gib)
    assert train("python-vibe-0.5b", "--dry-run", "--json") == 0
    assert json.loads(capsys.readouterr().out)["estimate"]["checkpointing"] is checkpointing


def test_data_is_built_when_missing_or_stale_and_not_otherwise(tiny_qwen, capsys):
    settings = ["--set", f"base_model={tiny_qwen}", "name=mine", "data.synthetic=4", "max_length=4096"]

    def build():
        assert data.main(["demo", *settings, "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])["status"]

    assert train("demo", *settings, "train.epochs=0.1") == 0
    assert read_manifest(Path("adapters/mine")).steps >= 1
    assert build() == "up_to_date"
    (synthetic,) = Path("data").glob("synthetic-*.jsonl")
    made, trace = synthetic.stat().st_mtime_ns, next(read_traces(synthetic))
    trace.source = "codex"
    write_traces(data.COLLECTED, [trace])
    rows = Path("data/mine/train.jsonl").read_bytes()
    assert train("demo", *settings, "train.epochs=0.1") == 1
    assert "the data has changed" in capsys.readouterr().err
    assert Path("data/mine/train.jsonl").read_bytes() == rows
    assert (build(), build()) == ("built", "up_to_date")
    assert "codex" in Path("data/mine/dataset.json").read_text()
    assert synthetic.stat().st_mtime_ns == made


def test_with_no_source_of_data_the_run_says_what_to_do(capsys):
    assert train("demo", "--set", "data.synthetic=0") == 1
    assert "make data" in one_error(capsys)


def test_a_dataset_that_the_user_built_in_the_recipes_folder_is_not_replaced(capsys):
    Path("data/demo").mkdir(parents=True)
    Path("data/demo/dataset.json").write_text('{"inputs": "from other traces"}')
    with pytest.raises(UserError, match="--data data/demo"):
        data.main(["demo"])
    assert "other traces" in Path("data/demo/dataset.json").read_text()
