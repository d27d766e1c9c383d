"""How to use a published model. The tests run these as they stand on the card."""

import json
import shlex

from training.publish.base import Base
from training.publish.markdown import fenced

TASK = "Question: Where is the function add defined?"


def runner(repo: str, wheel: str, *, speaks_protocol: bool) -> str:
    """`hf download` brings the login, so the same command serves a private repository and a public one."""
    install = f'pip install huggingface_hub && pip install "$(hf download {repo} {wheel} --quiet)[embedded]"'
    use = 'run "Fix the NameError in stats.py"' if speaks_protocol else "serve"
    return fenced("sh", install, f"python-vibe {use} --model hf:{repo}")


def ollama(repo: str, gguf: str) -> str:
    name = repo.partition("/")[2].lower()
    return fenced(
        "sh",
        f"hf download {repo} Modelfile {shlex.quote(gguf)} --local-dir {name}",
        f"ollama create {name} -f {name}/Modelfile",
        f'ollama run {name} "{TASK}"',
    )


def peft(repo: str, base: Base, *, has_system: bool) -> str:
    return fenced(
        "python",
        *_imports(
            "from peft import PeftModel", "from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast"
        ),
        *_opening(repo, "adapter_*", has_system),
        *_tokenizer(base),
        f"base = AutoModelForCausalLM.from_pretrained({_named(base)})",
        "model = PeftModel.from_pretrained(base, folder)",
        'inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")',
        "output = model.generate(**inputs, max_new_tokens=64, do_sample=False, repetition_penalty=1.0)",
        'print(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))',
    )


def mlx(repo: str, base: Base, *, has_system: bool) -> str:
    return fenced(
        "python",
        *_imports("from mlx_lm import generate, load", "from transformers import AutoConfig, PreTrainedTokenizerFast"),
        *_opening(repo, "mlx/*", has_system),
        *_tokenizer(base),
        "# mlx-lm does not find the RoPE base in a config that transformers 5 saved.",
        f'rope = {{"rope_theta": AutoConfig.from_pretrained({_named(base)}).rope_parameters["rope_theta"]}}',
        f'model, _ = load({_named(base)}, model_config=rope, adapter_path=str(folder / "mlx"))',
        "prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)",
        "print(generate(model, tokenizer, prompt, max_tokens=64))",
    )


def _imports(*lines: str) -> list[str]:
    return ["from pathlib import Path", "", "from huggingface_hub import snapshot_download", *lines, ""]


def _opening(repo: str, pattern: str, has_system: bool) -> list[str]:
    return [
        f'folder = Path(snapshot_download("{repo}", allow_patterns={json.dumps([pattern, *["system"] * has_system])}))',
        "messages = [",
        *['    {"role": "system", "content": (folder / "system").read_text()},'] * has_system,
        f'    {{"role": "user", "content": "{TASK}"}},',
        "]",
    ]


def _tokenizer(base: Base) -> list[str]:
    return [
        "# The tokenizer of training. AutoTokenizer, which mlx-lm uses too, splits some text differently.",
        f"tokenizer = PreTrainedTokenizerFast.from_pretrained({_named(base)})",
    ]


def _named(base: Base) -> str:
    return json.dumps(base.name) + (f", revision={json.dumps(base.revision)}" if base.revision else "")
