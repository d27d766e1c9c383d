"""Holding a reply to a grammar without testing the whole vocabulary at every step."""

import ctypes
import weakref

import llama_cpp as llama
import numpy as np

from python_vibe.engines.local.gguf_vocabulary import GgufVocabulary
from python_vibe.engines.local.model import Sample, continuation

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_CHARACTERS = {bytes([code]) for code in (10, *range(32, 127))}


class Grammar:
    """A position in a GBNF grammar."""

    def __init__(self, sampler: object) -> None:
        self._sampler = sampler
        weakref.finalize(self, llama.llama_sampler_free, sampler)

    def copy(self) -> "Grammar":
        return Grammar(llama.llama_sampler_clone(self._sampler))

    def accept(self, token: int) -> None:
        llama.llama_sampler_accept(self._sampler, token)

    def allows(self, tokens: np.ndarray | list[int]) -> np.ndarray:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"] = tokens
        array = llama.llama_token_data_array(
            candidates.ctypes.data_as(llama.llama_token_data_p), len(tokens), -1, False
        )
        llama.llama_sampler_apply(self._sampler, ctypes.byref(array))
        return candidates["logit"] == 0


class GrammarConstraint:
    def __init__(self, vocabulary: GgufVocabulary, characters: list[int], grammar: str) -> None:
        self._vocabulary = vocabulary
        self._grammar = Grammar(llama.llama_sampler_init_grammar(vocabulary.handle, grammar.encode(), b"root"))
        self._end = vocabulary.end
        self._probes = np.array([*characters, self._end])

    def accept(self, token: int) -> None:
        self._grammar.accept(token)

    def choose(self, logits: np.ndarray, sample: Sample) -> int:
        """The model's own choice if allowed. Else the end, if the reply is whole, or a choice among the allowed."""
        token = sample(logits)
        allowed, whole = self._grammar.allows([token, self._end])
        if allowed or whole:
            return token if allowed else self._end
        return sample(np.where(self._grammar.allows(np.arange(len(logits))), logits, -np.inf))

    def forced(self, last: int) -> list[int]:
        """The tokens that must follow `last`, split as the tokenizer would split the finished text.

        The final one is left to the model, because it may merge with what comes after it.
        """
        if not (text := self._forced_text()):
            return []
        tokens = continuation(self._vocabulary, self._vocabulary.piece(last).decode(errors="ignore"), text.decode())[
            :-1
        ]
        # Some tokenizers add a space of their own, which the grammar would not take.
        return tokens if text.startswith(b"".join(map(self._vocabulary.piece, tokens))) else []

    def _forced_text(self) -> bytes:
        grammar, text = self._grammar, b""
        while len(allowed := self._probes[grammar.allows(self._probes)]) == 1 and allowed[0] != self._end:
            grammar = grammar if text else grammar.copy()
            grammar.accept(int(allowed[0]))
            text += self._vocabulary.piece(int(allowed[0]))
        return text


def character_tokens(vocabulary: GgufVocabulary) -> list[int]:
    """A token for each printable character. Vocabularies put these near their start."""
    found: dict[bytes, int] = {}
    for token in range(vocabulary.size):
        if (piece := vocabulary.piece(token)) in _CHARACTERS:
            found[piece] = token
            if len(found) == len(_CHARACTERS):
                break
    return list(found.values())
