import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.formats.context import ContextError
from python_vibe.formats.prompt import turn
from python_vibe.formats.protocol import parse
from tests.support.engines import CHAT
from tests.support.real import REPO


def test_it_streams_the_same_greedy_reply_as_transformers(embedded, expected):
    pieces = []
    reply = embedded.generate(Request(CHAT, max_tokens=12), pieces.append)
    assert reply.text == "".join(pieces) == expected
    assert (len(pieces), reply.output_tokens, reply.cut_off) == (12, 12, True)


def test_earlier_conversations_do_not_change_a_reply(embedded, expected):
    for turns in (CHAT[:2], [*CHAT, turn("assistant", "x " * 600), turn("user", "more")], CHAT):
        embedded.generate(Request(turns, max_tokens=5))
    assert embedded.generate(Request(CHAT, max_tokens=12)).text == expected


def test_an_interrupted_reply_leaves_the_engine_usable(embedded, expected):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embedded.generate(Request(CHAT, action=True), interrupt)
    assert embedded.generate(Request(CHAT, max_tokens=12)).text == expected


def test_sampling_follows_the_seed_and_top_p(embedded, expected):
    request = Request(CHAT, max_tokens=12, temperature=1.0)
    first, again, other = (embedded.generate(replace(request, seed=seed)).text for seed in (1, 1, 2))
    assert first == again != other
    assert embedded.generate(replace(request, top_p=0.0001)).text == expected


def test_even_a_random_model_is_held_to_the_protocol(embedded):
    replies = [embedded.generate(Request(CHAT, 60, 2.0, seed, action=True)) for seed in range(25)]
    names = {reply.text.split()[1] for reply in replies}
    assert len(names) > 4
    assert all(reply.text.startswith("Action: ") for reply in replies)
    assert all(parse(reply.text).name in names for reply in replies if not reply.cut_off)


def test_a_prompt_that_does_not_fit_is_an_error_and_a_reply_stops_at_the_edge(exported):
    engine = open_engine(str(exported / "model.gguf"), context_size=100)
    with pytest.raises(ContextError, match="100 tokens"):
        engine.generate(Request([turn("user", "q " * 100)]))
    reply = engine.generate(Request([turn("user", "hello")]))
    assert reply.cut_off
    assert reply.prompt_tokens + reply.output_tokens == 100


def test_the_context_cannot_exceed_the_models_own(exported):
    with pytest.raises(UserError, match="at most 8192"):
        open_engine(str(exported), context_size=9000)


def test_tools_are_refused_by_a_template_that_would_drop_them(embedded):
    with pytest.raises(UserError, match="no place for tools"):
        embedded.generate(Request(CHAT, tools=[{"type": "function", "function": {"name": "f"}}]))


def test_a_file_name_that_is_not_utf8_can_be_in_a_prompt(embedded):
    assert embedded.count_tokens("caf\udce9.py") > 0
    assert embedded.generate(Request([turn("user", "caf\udce9.py")], max_tokens=2)).text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "neither a .gguf file nor an adapter"),
        ({"a.gguf": b"", "b.GGUF": b""}, "Name one of: a.gguf, b.GGUF"),
        ({"a.gguf": b"not a model"}, "cannot load .*Export or download"),
    ],
)
def test_a_folder_without_one_good_model_gets_one_line(tmp_path, capfd, files, message):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        open_engine(str(tmp_path))
    assert capfd.readouterr() == ("", "")


def test_a_half_downloaded_file_gets_one_line(exported, tmp_path):
    shutil.copy(exported / "model.gguf", tmp_path)
    with open(tmp_path / "model.gguf", "r+b") as file:
        file.truncate(100_000)
    with pytest.raises(UserError, match="cannot load"):
        open_engine(str(tmp_path))


@pytest.mark.parametrize("model", ["", "ollama:", "qwen2.5-coder:7b", "missing.gguf"])
def test_a_name_that_is_no_model_lists_the_forms(model):
    with pytest.raises(UserError, match="ollama:NAME"):
        open_engine(model)


def test_a_missing_extra_is_named(exported, monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(UserError, match=r"llama_cpp is not installed.*\[embedded\]"):
        open_engine(str(exported))


def test_the_server_engines_load_no_heavy_library():
    code = (
        "import sys, python_vibe.engines.openai, python_vibe.server\n"
        "print({'numpy', 'llama_cpp', 'torch', 'jinja2', 'huggingface_hub', 'training'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=REPO, text=True) == "set()\n"


def test_a_long_run_of_one_character_is_tokenised_in_parts_and_whole(embedded):
    vocabulary, text = embedded.model.vocabulary, f"a{' ' * 9000}{'b' * 30_000}{'=' * 8000}<|im_end|>"
    tokens = vocabulary.encode(text)
    assert b"".join(map(vocabulary.piece, tokens)).decode() == text
    assert vocabulary.ends_reply(tokens[-1])


def test_a_prompt_far_beyond_the_context_is_refused_without_being_tokenised(embedded, monkeypatch):
    monkeypatch.setattr(embedded.model.vocabulary, "encode", None)
    text = "word " * 10**6
    assert embedded.count_tokens(text) > embedded.context_size
    with pytest.raises(UserError, match="does not fit"):
        embedded.generate(Request([{"role": "user", "content": text}]))
