"""The decoding loop. Drafts decide only how many tokens one pass yields, never which."""

from collections.abc import Iterator

import numpy as np

from python_vibe.engines.base import Request
from python_vibe.engines.local.drafts import Drafter
from python_vibe.engines.local.model import Model, Sample


def decode(model: Model, request: Request, prompt: list[int], room: int) -> Iterator[tuple[int, bool]]:
    """At most `room` tokens, of which the last may be the one that ends the reply. Each with whether it is unsure."""
    sample, drafter = _sampler(request), Drafter(model.vocabulary, request)
    constrained = request.action and request.grammar
    constraint = model.action_constraint(request.barred, note=request.allows_note) if constrained else None
    tokens, limit = list(prompt), len(prompt) + room
    forced: list[int] = []
    guesses: list[int] = []
    # Logits that hold for the next position and, as long as the guesses prove right, for those after it.
    rows: list[np.ndarray] = []
    while len(tokens) < limit:
        forced = forced or (constraint.forced(tokens[-1]) if constraint else [])
        if not forced and not rows:
            guesses = drafter.draft(model.unread(tokens))[: limit - len(tokens) - 1] if model.rewinds else []
            rows = list(model.logits(tokens + guesses, len(guesses) + 1))
        chosen = not forced
        token = forced.pop(0) if forced else constraint.choose(rows[0], sample) if constraint else sample(rows[0])
        yield token, chosen and _is_less_likely(rows[0], token, model.min_confidence)
        if model.vocabulary.ends_reply(token):
            return
        tokens.append(token)
        drafter.accept(token)
        if constraint:
            constraint.accept(token)
        rows, guesses = (rows[1:], guesses[1:]) if guesses[:1] == [token] else ([], [])


def _is_less_likely(logits: np.ndarray, token: int, least: float) -> bool:
    if not least:
        return False
    weights = np.exp(logits - logits.max())
    return bool(weights[token] < least * weights.sum())


def _sampler(request: Request) -> Sample:
    if request.temperature == 0:
        return lambda logits: int(logits.argmax())
    random = np.random.default_rng(request.seed % 2**64)

    def sample(logits: np.ndarray) -> int:
        weights = np.exp((logits.astype(np.float64) - logits.max()) / request.temperature)
        if request.top_p < 1:
            ranked = np.sort(weights)[::-1]
            total = ranked.cumsum()
            weights[weights < ranked[total.searchsorted(request.top_p * total[-1])]] = 0
        total = weights.cumsum()
        return int(total.searchsorted(random.random() * total[-1], side="right"))

    return sample
