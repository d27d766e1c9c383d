from python_vibe.engines.base import Reply
from python_vibe.formats.protocol import Action, render


def act(name, **fields):
    return render(Action(name, fields))


class Unsure(str):
    """A reply with a token below the model's min_confidence."""


class ScriptedEngine:
    """Stands in for a model. A reply is text, a `Reply`, or a function of the request."""

    name = "scripted"
    tuned = resample = notes = False

    def __init__(self, *replies, context_size=8192):
        self.replies = list(replies)
        self.requests = []
        self.context_size = context_size

    def count_tokens(self, text):
        return len(text) // 3 + 1

    def generate(self, request, on_text=None):
        self.requests.append(request)
        reply = self.replies.pop(0)
        text = reply(request) if callable(reply) else reply
        if isinstance(text, Reply):
            return text
        if on_text:
            on_text(text)
        read = sum(self.count_tokens(turn["content"]) for turn in request.turns)
        return Reply(text, read, self.count_tokens(text), unsure=isinstance(text, Unsure))

    def close(self):
        pass
