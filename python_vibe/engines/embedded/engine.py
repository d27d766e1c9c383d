"""The engine for a GGUF file."""

import codecs
from pathlib import Path
from typing import Any

import llama_cpp as llama
from jinja2 import TemplateError
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from python_vibe.engines.base import OnText, Reply, Request
from python_vibe.engines.embedded.constraint import Constraint
from python_vibe.engines.embedded.decoding import decode, sampler
from python_vibe.engines.embedded.model import Model
from python_vibe.engines.grammar import action_grammar
from python_vibe.engines.limits import reply_room
from python_vibe.engines.messages import prompt_text
from python_vibe.engines.stream import Stream
from python_vibe.errors import UserError


class EmbeddedEngine:
    def __init__(self, path: Path, name: str, context_size: int | None = None) -> None:
        self.name = name
        self._model = Model(path, context_size)
        self.context_size = self._model.context_size
        self._vocabulary = self._model.vocabulary
        self._template = self._chat_template(path)
        self._actions = Constraint(self._vocabulary, action_grammar())

    def count_tokens(self, text: str) -> int:
        return len(self._vocabulary.encode(text.encode(errors="replace")))

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        prompt = self._prompt(request)
        room = reply_room(request, len(prompt), self.context_size)
        stream, text = Stream(request, on_text), codecs.getincrementaldecoder("utf-8")("replace")
        self._actions.restart()
        tokens = decode(self._model, prompt, room, sampler(request), self._actions if request.action else None)
        for count, token in enumerate(tokens, 1):
            if self._vocabulary.ends_reply(token) or stream.add(text.decode(self._vocabulary.piece(token))):
                return Reply(stream.finish(), len(prompt), count)
        return Reply(stream.finish(), len(prompt), room, cut_off=True)

    def close(self) -> None:
        self._model.close()

    def _prompt(self, request: Request) -> list[int]:
        tokens = self._vocabulary.encode(prompt_text(request, self._render).encode(errors="replace"))
        start = llama.llama_vocab_bos(self._vocabulary.handle)
        if llama.llama_vocab_get_add_bos(self._vocabulary.handle) and tokens[:1] != [start]:
            return [start, *tokens]
        return tokens

    def _render(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> str:
        return self._template(messages=messages, tools=tools, enable_thinking=False).prompt

    def _chat_template(self, path: Path) -> Any:
        if not (source := self._model.metadata("tokenizer.chat_template")):
            raise UserError(f"{path} has no chat template. Use the model's Instruct version.")
        marks = (llama.llama_vocab_eos(self._vocabulary.handle), llama.llama_vocab_bos(self._vocabulary.handle))
        end, start = (self._vocabulary.piece(token).decode(errors="replace") if token >= 0 else "" for token in marks)
        try:
            return Jinja2ChatFormatter(source, eos_token=end, bos_token=start)
        except TemplateError as error:
            raise UserError(f"{path} has a broken chat template ({error}). Export or download it again.") from None
