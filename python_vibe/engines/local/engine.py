"""The engine around an in-process model."""

from python_vibe.engines.base import OnText, Reply, Request
from python_vibe.engines.limits import reply_room
from python_vibe.engines.local.decoding import decode
from python_vibe.engines.local.model import Model
from python_vibe.engines.messages import prompt_text
from python_vibe.engines.stream import Stream


class LocalEngine:
    def __init__(self, name: str, model: Model) -> None:
        self.name = name
        self.model = model
        self.context_size = model.context_size
        self.tuned = model.tuned

    def count_tokens(self, text: str) -> int:
        # A file name that is not UTF-8 reaches us with lone surrogates, which no tokenizer takes.
        return len(self.model.vocabulary.encode(text.encode(errors="replace").decode()))

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        vocabulary = self.model.vocabulary
        prompt = vocabulary.encode(prompt_text(request, vocabulary.render).encode(errors="replace").decode())
        room = reply_room(request, len(prompt), self.context_size)
        stream, text = Stream(request, on_text), vocabulary.decoder()
        for count, token in enumerate(decode(self.model, request, prompt, room), 1):
            if vocabulary.ends_reply(token) or stream.add(text(token)):
                return Reply(stream.finish(), len(prompt), count)
        return Reply(stream.finish(), len(prompt), room, cut_off=True)

    def close(self) -> None:
        self.model.close()
