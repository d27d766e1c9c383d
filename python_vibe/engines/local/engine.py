"""The engine around an in-process model."""

from python_vibe.engines.base import OnText, Reply, Request
from python_vibe.engines.limits import reply_room, too_long
from python_vibe.engines.local.decoding import decode
from python_vibe.engines.local.model import Model
from python_vibe.engines.messages import prompt_text
from python_vibe.engines.stream import Stream

# No real text has tokens this long on average, so a longer one need not be tokenised to be refused.
MAX_CHARACTERS_PER_TOKEN = 64


class LocalEngine:
    def __init__(self, name: str, model: Model, weights: str = "") -> None:
        self.name = name
        self.weights = weights
        self.model = model
        self.context_size = model.context_size
        self.tuned, self.resample, self.notes = model.tuned, model.resample, model.notes

    def count_tokens(self, text: str) -> int:
        return len(text) if self._is_hopeless(text) else len(self._encode(text))

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        vocabulary = self.model.vocabulary
        if self._is_hopeless(rendered := prompt_text(request, vocabulary.render)):
            raise too_long(self.context_size)
        prompt = self._encode(rendered)
        room = reply_room(request, len(prompt), self.context_size)
        stream, text, unsure = Stream(request, on_text), vocabulary.decoder(), False
        for count, (token, unlikely) in enumerate(decode(self.model, request, prompt, room), 1):
            unsure |= unlikely
            if vocabulary.ends_reply(token) or stream.add(text(token)):
                return Reply(stream.finish(), len(prompt), count, stream.looped, unsure=unsure)
        return Reply(stream.finish(), len(prompt), room, cut_off=True, unsure=unsure)

    def close(self) -> None:
        self.model.close()

    def _is_hopeless(self, text: str) -> bool:
        return len(text) > MAX_CHARACTERS_PER_TOKEN * self.context_size

    def _encode(self, text: str) -> list[int]:
        # A file name that is not UTF-8 reaches us with lone surrogates, which no tokenizer takes.
        return self.model.vocabulary.encode(text.encode(errors="replace").decode())
