"""The tokenizer and chat template of a model in the Hugging Face layout."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerFast

from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError


class HfVocabulary:
    def __init__(self, folder: Path) -> None:
        # As in training: AutoTokenizer would rebuild some tokenizers from a class, and drop steps.
        self._tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        # A tokenizer that was saved after training keeps the length that it last cut or padded to.
        self._tokenizer.backend_tokenizer.no_truncation()
        self._tokenizer.backend_tokenizer.no_padding()
        if not self._tokenizer.chat_template:
            raise UserError(f"{folder} has no chat template. Use the model's Instruct version.")
        self._ends = {self._tokenizer.eos_token_id}
        for path in filter(Path.is_file, (folder / "config.json", folder / "generation_config.json")):
            ends = read_json(path).get("eos_token_id")
            self._ends.update(ends if isinstance(ends, list) else [ends])

    def render(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> str:
        return self._tokenizer.apply_chat_template(
            messages, tools=tools, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids

    def decoder(self) -> Callable[[int], str]:
        stream = DecodeStream(skip_special_tokens=False)
        return lambda token: stream.step(self._tokenizer.backend_tokenizer, token) or ""

    def ends_reply(self, token: int) -> bool:
        return token in self._ends
