"""What cannot be exported is refused by name, in one line, and leaves nothing behind."""

import json
import shutil

import msgspec
import pytest

from tests.support.exports import export_status, finish_run, save_adapter
from tests.support.real import smol_folder
from tests.support.runs import one_error
from tests.support.tiny import save_tiny, tiny_model
from training.base_model import base_hash
from training.export.support import why_unsupported
from training.manifest import read_manifest, write_manifest
from training.recipe import Data

METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def base(run, tiny_llama, tmp_path):
    folder = shutil.copytree(tiny_llama, tmp_path / "base")
    finish_run(folder, run)
    return folder


@pytest.fixture
def refusal(run, capsys):
    def refused(*options, status=1):
        before = set(run.iterdir())
        assert export_status(run, *options) == status
        assert set(run.iterdir()) == before
        return one_error(capsys)

    return refused


@pytest.mark.parametrize(
    ("file", "settings", "named"),
    [
        ("config.json", {"model_type": "gemma2"}, "gemma2"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0}}, "yarn"),
        ("config.json", {"rope_scaling": {"type": "linear", "factor": 2.0}}, "linear"),
        ("config.json", {"use_sliding_window": True}, "sliding-window"),
        ("config.json", {"model_type": "qwen2", "head_dim": 32}, "heads"),
        ("config.json", {"hidden_act": "gelu"}, "gelu"),
        ("config.json", {"quantization_config": {"quant_method": "gptq"}}, "gptq"),
        ("config.json", {"quantization": {"bits": 4, "lm_head": {"bits": 6}}}, "6-bit"),
        ("tokenizer.json", {"model": {"type": "BPE", "byte_fallback": True}}, "SentencePiece"),
        ("tokenizer.json", {"pre_tokenizer": METASPACE}, "pre-tokenizer"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "Lowercase"),
    ],
)
def test_an_unsupported_base_is_named_from_its_text_files_alone(base, refusal, file, settings, named):
    (base / "model.safetensors").unlink()
    assert why_unsupported(base) is None
    change(base / file, **settings)
    assert named in why_unsupported(base)
    assert refusal() == f"error: {why_unsupported(base)}"


def test_the_demos_base_is_supported():
    assert why_unsupported(smol_folder()) is None


def test_a_chat_template_that_ollama_cannot_follow(base, refusal):
    (base / "chat_template.jinja").write_text("{% for m in messages %}{{ loop.index }}. {{ m.content }}{% endfor %}")
    assert "chat template" in why_unsupported(base)
    assert "chat template" in refusal()


def test_native_calls_with_a_chat_template_that_has_no_tools(base, run, refusal):
    finish_run(base, run, data=Data(style="native"))
    assert "chat template" in refusal()


def test_a_base_that_is_cut_short_lacks_a_shard_or_is_gone(base, refusal):
    weights = base / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    assert "damaged" in refusal()
    weights.unlink()
    tiny_model("llama", tie_word_embeddings=False).save_pretrained(base, max_shard_size="100KB")
    max(base.glob("*.safetensors")).unlink()
    assert "lacks" in refusal()
    shutil.rmtree(base)
    assert "no longer at" in refusal()


def test_a_local_base_that_changed_since_training(base, run, refusal):
    write_manifest(run, msgspec.structs.replace(read_manifest(run), base_hash=base_hash(base)))
    tiny_model("llama", seed=1, tie_word_embeddings=False).save_pretrained(base)
    assert "changed since training" in refusal()


def test_an_adapter_of_another_model(run, tiny_llama, tmp_path, refusal):
    save_adapter(save_tiny(tmp_path / "wider", intermediate_size=256), run)
    finish_run(tiny_llama, run)
    assert "does not fit" in refusal()


@pytest.mark.parametrize(
    ("settings", "named"), [({"use_dora": True}, "use_dora"), ({"r": 8}, "rank 8"), ({"lora_alpha": None}, "scale")]
)
def test_an_adapter_that_is_not_plain_lora(run, refusal, settings, named):
    change(run / "adapter_config.json", **settings)
    assert named in refusal()


def test_a_run_that_is_not_whole(run, refusal):
    assert "not one" in refusal("--onto", "original", status=2)
    (run / "adapter_model.safetensors").unlink()
    assert "has no adapter_model.safetensors" in refusal()
    (run / "manifest.json").unlink()
    (run / "unfinished").mkdir()
    assert "no finished run" in refusal()
