import msgspec
import pytest

from python_vibe.formats.trace import write_traces
from tests.support.tiny import tiny_tokenizer
from tests.support.traces import trl_template
from training.dataset.build import build
from training.recipe import Data, Recipe


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """A tokenizer with Qwen2.5's template, and no weights."""
    folder = tmp_path_factory.mktemp("base")
    tiny_tokenizer(trl_template("qwen2_5")).save_pretrained(folder)
    return folder


@pytest.fixture
def built(base, tmp_path):
    """Build the traces into tmp_path/out. Everything goes to train unless shares are given."""

    def run(traces, max_length=4096, base_model=base, **data):
        write_traces(tmp_path / "traces.jsonl", traces)
        settings = msgspec.convert({"valid": 0, "test": 0} | data, Data)
        recipe = Recipe(name="test", base_model=str(base_model), max_length=max_length, data=settings)
        return build([tmp_path / "traces.jsonl"], recipe, tmp_path / "out")

    return run
