"""A GGUF file's own tokenizer and chat template."""

import codecs
import ctypes
import re
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import llama_cpp as llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

# For some vocabularies llama.cpp recurses on each character of a run, and crashes at about 26,000.
_RUN = 4000
_LONG_RUN = re.compile("|".join(rf"(?<!{kind}){kind}{{{2 * _RUN},}}+" for kind in (r"\s", r"\w", r"[^\w\s]")))


class GgufVocabulary:
    def __init__(self, handle: Any, template: str) -> None:
        self.handle = handle
        self.size: int = llama.llama_vocab_n_tokens(handle)
        self.end: int = llama.llama_vocab_eos(handle)
        self._template = template
        self._pieces: dict[int, bytes] = {}

    def render(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> str:
        text = self._formatter(messages=messages, tools=tools, enable_thinking=False).prompt
        start = self._formatter.bos_token if llama.llama_vocab_get_add_bos(self.handle) else ""
        return start + text.removeprefix(start)

    def encode(self, text: str) -> list[int]:
        cuts = [at for run in _LONG_RUN.finditer(text) for at in range(run.start() + _RUN, run.end() - _RUN + 1, _RUN)]
        return [token for start, end in pairwise([0, *cuts, len(text)]) for token in self._tokenize(text[start:end])]

    def decoder(self) -> Callable[[int], str]:
        utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        return lambda token: utf8.decode(self.piece(token))

    def ends_reply(self, token: int) -> bool:
        return llama.llama_vocab_is_eog(self.handle, token)

    def piece(self, token: int) -> bytes:
        if token not in self._pieces:
            size = -llama.llama_token_to_piece(self.handle, token, None, 0, 0, True)
            buffer = ctypes.create_string_buffer(size)
            llama.llama_token_to_piece(self.handle, token, buffer, size, 0, True)
            self._pieces[token] = buffer.raw
        return self._pieces[token]

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode()
        # A SentencePiece vocabulary may spell a space as three bytes.
        tokens = (llama.llama_token * (3 * len(data) + 8))()
        return tokens[: llama.llama_tokenize(self.handle, data, len(data), tokens, len(tokens), False, True)]

    @cached_property
    def _formatter(self) -> Any:
        marks = (self.end, llama.llama_vocab_bos(self.handle))
        end, start = (self.piece(token).decode(errors="replace") if token >= 0 else "" for token in marks)
        return Jinja2ChatFormatter(self._template, eos_token=end, bos_token=start)
