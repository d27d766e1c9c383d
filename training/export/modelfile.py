"""Ollama's Modelfile, and the same settings as the `template`, `system` and `params` files of a Hub repository."""

import json
import re
from pathlib import Path
from typing import Any

from python_vibe.console import say
from python_vibe.errors import UserError
from training.export.template import end_of_turn, go_template


def write_modelfile(gguf_file: Path, tokenizer: Any, system: str, context_size: int, *, tools: bool = False) -> None:
    texts = {"template": go_template(tokenizer, tools=tools)} | ({"system": system} if system else {})
    stops = list(dict.fromkeys([end_of_turn(tokenizer), tokenizer.eos_token]))
    # Ollama's own defaults, a repeat penalty and a temperature of 0.8, corrupt the text that a patch copies.
    numbers = {"num_ctx": context_size, "num_predict": 2048, "temperature": 0, "repeat_penalty": 1}
    if not _is_quotable(system):
        say("A Modelfile cannot quote this system prompt. It is in the file `system`: send it with each request.")
    lines = [
        f"FROM ./{gguf_file.name}",
        f"TEMPLATE {_quoted(texts['template'])}",
        *([f"SYSTEM {_quoted(system)}"] if system and _is_quotable(system) else []),
        *(f"PARAMETER stop {_quoted(stop)}" for stop in stops),
        *(f"PARAMETER {name} {value}" for name, value in numbers.items()),
    ]
    params = json.dumps({"stop": stops, **numbers}, indent=2)
    for name, text in {**texts, "params": params + "\n", "Modelfile": "\n".join(lines) + "\n"}.items():
        gguf_file.with_name(name).write_bytes(text.encode())


def _is_quotable(text: str) -> bool:
    """A Modelfile's triple quotes have no escapes, and Ollama drops what is unprintable, such as a no-break space."""
    return '"""' not in text and not text.endswith('"') and re.sub(r"[\t\r\n]", "", text).isprintable()


def _quoted(text: str) -> str:
    if not _is_quotable(text):
        raise UserError(f"a Modelfile has no way to quote {text[:60]!r}.")
    return f'"""{text}"""'
