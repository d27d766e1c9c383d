"""Drafts: guessed tokens that ride along in a pass, as many as are likely to repay what they cost."""

from python_vibe.engines.base import Request
from python_vibe.engines.local.guesses import END, Guess, Patches, repetition, replacement
from python_vibe.engines.local.model import Vocabulary, continuation

# Measured with llama.cpp on a CPU, in passes of one token: what any larger pass costs, and each token in it.
# These are fixed, not timed as we go, because a pass's size can change the last bits of its logits.
BATCH_COST = 1.5
TOKEN_COST = 0.3
LONGEST = 64
# A token that is less likely than this to be reached is cheaper to leave to a later draft.
WORTHWHILE = 0.55


class Drafter:
    def __init__(self, vocabulary: Vocabulary, request: Request) -> None:
        self._vocabulary = vocabulary
        self._history = "".join(f"{turn['content']}\n{END}" for turn in request.turns)
        self._patches = Patches(request.turns) if request.action else None
        self._decode = vocabulary.decoder()
        self._reply = ""
        self._last = "\n"

    def accept(self, token: int) -> None:
        self._last = self._decode(token)
        self._reply += self._last

    def draft(self, unread: int) -> list[int]:
        """Tokens to add to a pass that has to read `unread` tokens anyway."""
        reply = self._reply
        guess = (self._patches and self._patches.guess(reply)) or replacement(reply) or repetition(self._history, reply)
        tokens = continuation(self._vocabulary, self._last, guess.text)[:LONGEST]
        chances = self._chances(tokens, guess)
        count = len(chances)
        return tokens[:count] if unread > 1 or 1 + sum(chances) > BATCH_COST + TOKEN_COST * (count + 1) else []

    def _chances(self, tokens: list[int], guess: Guess) -> list[float]:
        """For each token, the chance that it and all before it are right, while that is worthwhile."""
        decode, chance, start = self._vocabulary.decoder(), 1.0, 0
        chances = []
        for token in tokens:
            end = start + len(decode(token))
            for offset in range(start, end):
                chance *= guess.risks.get(offset, 1)
            if chance < WORTHWHILE:
                break
            chances.append(chance)
            start = end
        return chances
