"""Exports in a real Ollama: the prompt that it builds, and the reply."""

import json
import random
import re
import subprocess
import urllib.request
from contextlib import closing

import pytest
import torch

from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.formats import prompt
from tests.support.exports import CHAT, chat_ids, export_status, exported, finish_run, save_adapter
from tests.support.ollama import free_port
from tests.support.real import smol_folder
from tests.support.runs import chat, one_error, write_rows
from tests.support.tiny import save_tiny
from tests.support.traces import trl_template
from training.base_model import load_tokenizer
from training.examples import render
from training.recipe import Data

REPLY = "the reply"
AWKWARD = 'if a < b and c > d & e: print("é, \\n: \\u003c 😀")\n\t\x1b\x08\x7f\u00a0\u2028\\'


def tool(name, required, **types):
    parameters = {"type": "object", "properties": {key: {"type": types[key]} for key in types}, "required": required}
    return {"type": "function", "function": {"name": name, "description": "", "parameters": parameters}}


def calls(remark, *made):
    functions = [{"name": name, "arguments": arguments} for name, arguments in made]
    return {"role": "assistant", "content": remark, "tool_calls": [{"function": function} for function in functions]}


TOOLS = [tool("Edit", ["path"], new="string", path="string"), tool("Todo", [], items="array"), tool("Status", [])]
WITH_CALLS = [
    prompt.turn("system", "You are an agent."),
    prompt.turn("user", "Fix a.py"),
    calls("", ("Edit", {"new": AWKWARD, "path": "a.py"})),
    prompt.turn("tool", AWKWARD),
    calls("Now the list.", ("Todo", {"items": [{"done": True, "n": 12, "x": None}, 0.5, []]}), ("Status", {})),
    prompt.turn("tool", "ok"),
    prompt.turn("tool", "clean"),
    prompt.turn("assistant", "Fixed."),
    prompt.turn("user", "Thanks"),
]


def ask(ollama, model, messages, route="chat", **more):
    body = {"model": model, "messages": messages, "stream": False, **more}
    with urllib.request.urlopen(f"http://{ollama['OLLAMA_HOST']}/api/{route}", json.dumps(body).encode()) as response:
        return json.load(response)


@pytest.fixture
def served(ollama, tmp_path, monkeypatch):
    """Export a tiny model with this chat template into Ollama. Gives a check of one prompt, in both templates."""
    from python_vibe.engines.local.gguf_model import GgufModel

    monkeypatch.setenv("OLLAMA_HOST", ollama["OLLAMA_HOST"])

    def serve(template, style):
        base, run = save_tiny(tmp_path / "base", chat_template=trl_template(template)), tmp_path / "run"
        (tokenizer := load_tokenizer(base)).bos_token = "<|endoftext|>"
        tokenizer.save_pretrained(base)
        save_adapter(base, run)
        finish_run(base, run, data=Data(style=style))
        file = exported(run, "f16", "--ollama", "templated")

        def assert_trained_prompt(turns, tools=None):
            row = {"messages": [*turns, prompt.turn("assistant", REPLY)], "tools": tools}
            trained = render(row, tokenizer).rpartition(REPLY)[0]
            shown = ask(ollama, "templated", turns, tools=tools, _debug_render_only=True)
            assert shown["_debug_info"]["rendered_template"] == trained
            with closing(GgufModel(file, 64)) as model:
                assert model.vocabulary.render(turns, tools) == trained

        return assert_trained_prompt

    yield serve
    ask(ollama, "templated", [], keep_alive=0)


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3", "llama3"])
def test_both_templates_give_the_training_prompt(served, template):
    assert_trained_prompt = served(template, "protocol")
    assert_trained_prompt(CHAT[:2])
    assert_trained_prompt([*CHAT, prompt.turn("assistant", " Action: map\n"), prompt.turn("user", f"\n {AWKWARD}é \n")])


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3"])
def test_both_templates_give_the_training_prompt_with_native_tool_calls(served, ollama, template):
    assert_trained_prompt = served(template, "native")
    for first in (0, 1):  # with and without a system turn
        for end in (2, 4, 7, 9):
            assert_trained_prompt(WITH_CALLS[first:end], TOOLS)
        assert_trained_prompt(CHAT[first:])
    texts = ["".join(random.Random(seed).choices([*AWKWARD, "\\u003e", '\\"'], k=30)) for seed in range(50)]
    assert_trained_prompt([*WITH_CALLS[:2], calls("", ("Todo", {"items": texts})), WITH_CALLS[3]], TOOLS)
    shown = ask(ollama, "templated", None, "show")
    assert "tools" in shown["capabilities"]
    assert "{{ if .ToolCalls }}<tool_call>{{ end }}" in shown["template"]


def test_from_a_moved_folder_ollama_gives_the_greedy_reply_of_transformers(tmp_path, ollama):
    base = smol_folder()
    model, ids = save_adapter(base, tmp_path / "run", spread=0.01), chat_ids(base)
    folder = exported(tmp_path / "run").parent.rename(tmp_path / "moved elsewhere")
    subprocess.run(["ollama", "create", "parity", "-f", "Modelfile"], cwd=folder, env=ollama, check=True)
    expected = model.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False)[0, len(ids) :]

    # No system turn and no sampling options: both must come from the Modelfile.
    reply = ask(ollama, "parity", CHAT[1:], keep_alive=0, options={"num_predict": 12})
    assert reply["prompt_eval_count"] == len(ids)
    assert len(expected) > 4
    assert (
        reply["message"]["content"].strip() == load_tokenizer(base).decode(expected, skip_special_tokens=True).strip()
    )


def test_ollama_reads_the_settings_that_the_hub_files_hold(run, ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama["OLLAMA_HOST"])
    folder = exported(run, "f16", "--ollama", "me/settings:v1").parent
    shown = ask(ollama, "me/settings:v1", None, "show")
    assert (shown["template"], shown["system"]) == ((folder / "template").read_text(), (folder / "system").read_text())
    params = {"stop": ["<|im_end|>"], "num_ctx": 8192, "num_predict": 2048, "temperature": 0, "repeat_penalty": 1}
    assert json.loads((folder / "params").read_text()) == params
    assert {key: json.loads(value) for key, value in map(str.split, shown["parameters"].splitlines())} == params | {
        "stop": "<|im_end|>"
    }
    assert (folder / "Modelfile").read_text().startswith("FROM ./tiny-f16.gguf\n")
    assert "ADAPTER" not in (folder / "Modelfile").read_text()


@pytest.mark.parametrize(
    ("systems", "expected"),
    [
        (["Be brief."] * 2, "Be brief."),
        ([None, None], None),
        (["Be brief.", "Be long."], None),
        (["Review this.", prompt.SYSTEM], prompt.SYSTEM),
        (["No-break\u00a0space"], "No-break\u00a0space"),
        (['a"""\nFROM other'], 'a"""\nFROM other'),
    ],
)
def test_the_system_prompt_is_that_of_the_training_rows(run, tiny_llama, tmp_path, systems, expected):
    rows = [{"messages": [prompt.turn("system", s)] if s else []} for s in systems]
    write_rows(tmp_path / "rows/train.jsonl", [{"messages": row["messages"] + chat(0)["messages"][1:]} for row in rows])
    finish_run(tiny_llama, run, tmp_path / "rows")
    (tmp_path / "rows/train.jsonl").unlink()
    system = exported(run).with_name("system")
    assert (system.read_text() if system.exists() else None) == expected
    assert not re.search("FROM other|No-break", system.with_name("Modelfile").read_text())


def test_when_ollama_is_not_running_the_export_is_kept(run, ollama, monkeypatch, capsys):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free_port()}")
    assert export_status(run, "--ollama", "mine") == 1
    assert "ollama serve" in one_error(capsys)
    assert (run / "export/Modelfile").is_file()


def test_a_bad_name_or_a_missing_ollama_stops_before_the_export(run, monkeypatch, capsys):
    assert [export_status(run, f"--ollama={name}") for name in ("", "-q", "two words", "a;b")] == [2] * 4
    monkeypatch.setenv("PATH", "")
    assert export_status(run, "--ollama", "mine") == 1
    assert "not on PATH" in capsys.readouterr().err
    assert not (run / "export").exists()


@pytest.mark.parametrize(("least", "unsure"), [(0.0, False), (1e-9, False), (0.99, True)])
def test_every_engine_keeps_to_the_recipes_min_confidence_and_resample(
    run, tiny_llama, ollama, monkeypatch, least, unsure
):
    monkeypatch.setenv("OLLAMA_HOST", ollama["OLLAMA_HOST"])
    finish_run(tiny_llama, run, min_confidence=least, resample=unsure)
    for model in (exported(run, "f16", "--ollama", "sure"), "ollama:sure", run):
        with closing(open_engine(str(model))) as engine:
            assert engine.generate(Request(CHAT[1:2], max_tokens=4)).unsure == unsure, model
            assert engine.resample == unsure, model
