from python_vibe.engines.base import Reply
from python_vibe.formats.protocol import Action, render


def act(name, **fields):
    return render(Action(name, fields))


class ScriptedEngine:
    """Stands in for a model. A reply is text, or a function of the request."""

    name = "scripted"
    tuned = False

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
        if on_text:
            on_text(text)
        return Reply(text, sum(self.count_tokens(turn["content"]) for turn in request.turns), self.count_tokens(text))

    def close(self):
        pass
