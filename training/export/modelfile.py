"""Ollama's Modelfile, and the same settings as the `template`, `system` and `params` files of a Hub repository."""

import json
from pathlib import Path
from typing import Any

from python_vibe.errors import UserError
from training.examples import Row, render

MARK = "\ue000"  # private use, so in no template


def write_modelfile(gguf_file: Path, tokenizer: Any, system: str, context_size: int) -> None:
    texts = {"template": go_template(tokenizer)} | ({"system": system} if system else {})
    # Ollama's own defaults, a repeat penalty and a temperature of 0.8, corrupt the text that a patch copies.
    numbers = {"num_ctx": context_size, "num_predict": 2048, "temperature": 0, "repeat_penalty": 1}
    lines = [
        f"FROM ./{gguf_file.name}",
        *(f"{name.upper()} {_quoted(text)}" for name, text in texts.items()),
        f"PARAMETER stop {_quoted(tokenizer.eos_token)}",
        *(f"PARAMETER {name} {value}" for name, value in numbers.items()),
    ]
    params = json.dumps({"stop": [tokenizer.eos_token], **numbers}, indent=2)
    for name, text in {**texts, "params": params + "\n", "Modelfile": "\n".join(lines) + "\n"}.items():
        gguf_file.with_name(name).write_bytes(text.encode())


def go_template(tokenizer: Any) -> str:
    """Read the text around each turn off the model's own chat template, so that the format is written once."""
    roles = ("system", "user", "assistant", "user")
    row: Row = {"messages": [{"role": role, "content": MARK} for role in roles]}
    close = render(row, tokenizer).rpartition(MARK)[2]
    system, *between = render(row, tokenizer, prompt=True).split(MARK)
    if len(between) != len(roles) or between[0] != between[2] or not all(text.startswith(close) for text in between):
        raise UserError("the model's chat template does not frame every turn alike, so Ollama cannot follow it.")
    user, assistant, _, reply = (_literal(text.removeprefix(close)) for text in between)
    return (
        f'{{{{ range .Messages }}}}{{{{ if eq .Role "system" }}}}{_literal(system)}'
        f'{{{{ else if eq .Role "assistant" }}}}{assistant}{{{{ else }}}}{user}{{{{ end }}}}'
        f"{{{{ .Content }}}}{_literal(close)}{{{{ end }}}}{reply}"
    )


def _literal(text: str) -> str:
    return text.replace("{", '{{ "{" }}')


def _quoted(text: str) -> str:
    if '"""' in text or text.endswith('"'):
        raise UserError(f"a Modelfile has no way to quote {text[:60]!r}.")
    return f'"""{text}"""'
