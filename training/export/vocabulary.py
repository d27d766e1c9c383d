"""A byte-level BPE tokenizer, in the form that llama.cpp reads from a GGUF file."""

from pathlib import Path
from typing import Any

import gguf

from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError
from training.export.support import splitter_of
from training.export.template import end_of_turn, jinja_template


def add_vocabulary(writer: gguf.GGUFWriter, base: Path, tokenizer: Any, rows: int) -> None:
    """Write the tokens, padded to the `rows` of the embedding matrix."""
    spec = read_json(base / "tokenizer.json")
    tokens = {index: (text, gguf.TokenType.NORMAL) for text, index in spec["model"]["vocab"].items()}
    for index, added in tokenizer.added_tokens_decoder.items():
        # Qwen does not mark <|fim_pad|> and its kin as special. llama.cpp expects that of them, and warns otherwise.
        control = added.special or (added.content.startswith("<|") and added.content.endswith("|>"))
        tokens[index] = (added.content, gguf.TokenType.CONTROL if control else gguf.TokenType.USER_DEFINED)
    if max(tokens) >= rows:
        raise UserError(f"the tokenizer of {base} has more tokens than the model's {rows} embeddings.")
    table = [tokens.get(index) or (f"[PAD{index}]", gguf.TokenType.UNUSED) for index in range(rows)]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter_of(spec))
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([int(kind) for _, kind in table])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in spec["model"]["merges"]])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_eot_token_id(tokenizer.convert_tokens_to_ids(end_of_turn(tokenizer)))
    writer.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
    # Training takes every special token from the chat template, so the engine must add none.
    writer.add_add_bos_token(False)
    writer.add_chat_template(jinja_template(tokenizer))
