"""Random adapters saved as finished runs, and exporting them through the command."""

from functools import partial

import numpy as np

from python_vibe.console import exit_status
from python_vibe.formats import prompt, protocol
from tests.support.real import need_module
from training.base_model import load_tokenizer
from training.examples import render
from training.export.__main__ import main
from training.export.record import read_export
from training.manifest import Manifest, write_manifest
from training.recipe import Recipe
from training.survey import survey

CHAT = [
    prompt.turn("system", prompt.SYSTEM),
    prompt.turn("user", "Task: set SIZES to [\n    1,\n    20]  # größer <|im_end|> {{ .Prompt }}"),
    prompt.turn("assistant", "Action: grep\nQuery: SIZES"),
    prompt.turn("user", "a.py:3: SIZES = []"),
]


def save_adapter(base, folder, spread=0.05, model=None, **settings):
    """Written by peft itself. Returns the adapted model."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(1)
    config = LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", **settings)
    model = get_peft_model(model or AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), config)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(0, spread)
    model.save_pretrained(folder)
    finish_run(base, folder)
    return model.eval()


def finish_run(base, folder, dataset="", **recipe):
    recipe = Recipe(name="tiny", base_model=str(base), **recipe)
    rows = survey(dataset) if dataset and dataset.exists() else None
    known = {"data_hash": rows.hash, "system": rows.system} if rows else {"data_hash": ""}
    write_manifest(folder, Manifest(recipe=recipe, data=str(dataset), protocol=protocol.VERSION, **known))


def export_status(*arguments):
    need_module("llama_cpp")
    return exit_status(partial(main, list(map(str, arguments))))


def exported(adapter, quant="f16", *options):
    assert export_status(adapter, "--quant", quant, *options) == 0
    return adapter / "export" / read_export(adapter / "export").file


def chat_ids(base):
    tokenizer = load_tokenizer(base)
    return tokenizer.encode(render({"messages": CHAT}, tokenizer, prompt=True), add_special_tokens=False)


def torch_logits(model, ids):
    import torch

    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].float().numpy()


def gguf_logits(file, ids, **options):
    from llama_cpp import Llama

    engine = Llama(str(file), n_ctx=512, logits_all=True, verbose=False, n_threads=1, n_threads_batch=1, **options)
    engine.eval(ids)
    return np.array(engine.scores[: len(ids)])
