"""A byte-level BPE tokenizer, in the form that llama.cpp reads from a GGUF file."""

from pathlib import Path
from typing import Any

import gguf

from python_vibe.errors import UserError
from training.export.weights import read_json

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp has its splitting rules built in and chooses by name. A wrong name changes token ids without an error.
SPLITTERS = {
    (_WORDS % "", "bytes"): "qwen2",
    (_WORDS % "{1,3}", "bytes"): "llama-bpe",
    ("each digit", "words and bytes"): "smollm",
    ("words and bytes",): "gpt-2",
}


def add_vocabulary(writer: gguf.GGUFWriter, base: Path, tokenizer: Any, rows: int) -> None:
    """Write the tokens, padded to the `rows` of the embedding matrix."""
    spec = read_json(base / "tokenizer.json")
    splitter = SPLITTERS.get(_steps(spec.get("pre_tokenizer") or {}))
    if spec["model"].get("type") != "BPE" or splitter is None:
        raise UserError(
            f"export does not support the tokenizer of {base}. It supports: {', '.join(SPLITTERS.values())}."
        )
    tokens = {index: (text, gguf.TokenType.NORMAL) for text, index in spec["model"]["vocab"].items()}
    for added in spec["added_tokens"]:
        tokens[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
        )
    if max(tokens) >= rows:
        raise UserError(f"the tokenizer of {base} has more tokens than the model's {rows} embeddings.")
    table = [tokens.get(index, (f"[PAD{index}]", gguf.TokenType.UNUSED)) for index in range(rows)]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([int(kind) for _, kind in table])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in spec["model"]["merges"]])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
    # Training takes every special token from the chat template, so the engine must add none.
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.get_chat_template())


def _steps(step: dict[str, Any]) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": parts}:
            return tuple(name for part in parts for name in _steps(part))
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            return (pattern,)
        case {"type": "Digits", "individual_digits": True}:
            return ("each digit",)
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ("words and bytes" if step.get("use_regex", True) else "bytes",)
    return ("unknown",)
