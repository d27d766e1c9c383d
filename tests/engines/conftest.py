from contextlib import closing

import pytest

from python_vibe.engines import open_engine
from tests.support.engines import CHAT, export, greedy_reply
from tests.support.tiny import save_tiny


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "PYTHON_VIBE_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """A random model that writes only printable text, on which all runtimes agree. They differ on broken UTF-8."""
    from transformers import AutoModelForCausalLM

    from training.base_model import load_tokenizer

    folder = save_tiny(tmp_path_factory.mktemp("base"), tie_word_embeddings=False, rope_theta=1e6)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), load_tokenizer(folder)
    for token in range(model.config.vocab_size):
        text = tokenizer.decode([token], skip_special_tokens=True)
        if not (text and text.isascii() and text.isprintable()):
            model.lm_head.weight.data[token] = 0
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def exported(base, tmp_path_factory):
    return export(base, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="session")
def expected(base):
    """The first 12 tokens of the model's greedy reply to CHAT."""
    from transformers import AutoModelForCausalLM

    return greedy_reply(AutoModelForCausalLM.from_pretrained(base), base, CHAT, 12)


@pytest.fixture
def embedded(exported):
    with closing(open_engine(str(exported), context_size=2048)) as engine:
        yield engine
