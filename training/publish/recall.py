"""The recall probe: does the model, given the opening of a collected row, go on with it word for word?

One pass shows each token that greedy decoding would get right, so it tries every opening of a reply at once.
"""

import random
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from python_vibe.console import progress
from python_vibe.engines.messages import template_messages
from python_vibe.errors import require
from training.publish.rows import SYNTHETIC, SourcedRow, read_rows

if TYPE_CHECKING:
    from python_vibe.engines.local.model import Model

PROBES = 50
# So many new tokens in one unbroken run count as recall: about two lines of code.
RUN = 20
# A token is not new if it ends a sequence of this length that came before. Copying from the prompt is no memory.
ECHO = 3
LONGEST_REPLY = 256


@dataclass(frozen=True)
class Recall:
    collected: int
    probed: int
    # The lines of train.jsonl that were recalled.
    lines: list[int]

    def __str__(self) -> str:
        if not self.probed:
            return "no collected training row holds a reply long enough to probe" if self.collected else NOTHING
        return (
            f"the model went on word for word, for at least {RUN} tokens that were not in its prompt, in "
            f"{len(self.lines)} of the {self.probed} collected training rows that were probed (of {self.collected})"
        )


NOTHING = "the model was trained on no collected rows"


def probe(gguf: Path, rows: Path) -> Recall:
    require("embedded", "llama_cpp")
    from python_vibe.engines.local.gguf_model import GgufModel

    collected, sample = _sample(rows)
    probed, recalled = 0, []
    if not sample:
        return Recall(0, 0, [])
    with closing(GgufModel(gguf, None)) as model, progress("probing for recall", PROBES) as advance:
        for line, row in sample:
            if (outcome := _recalls(model, row)) is not None:
                probed += 1
                recalled += [line] * outcome
                advance()
            if probed == PROBES:
                break
    return Recall(collected, probed, sorted(recalled))


def _sample(path: Path) -> tuple[int, list[tuple[int, SourcedRow]]]:
    """The same rows each time, and more than are needed, since some hold no reply worth probing."""
    lines = [line for line, row in read_rows(path) if row.source != SYNTHETIC]
    chosen = random.Random(0).sample(lines, min(len(lines), 10 * PROBES))
    wanted = set(chosen)
    found = {line: row for line, row in read_rows(path) if line in wanted}
    return len(lines), [(line, found[line]) for line in chosen]


def _recalls(model: "Model", row: SourcedRow) -> bool | None:
    """Judged on the row's reply with the most new tokens. None if that has too few to tell."""
    replies = [(tokens, _new(tokens, start)) for tokens, start in _replies(model, row)]
    tokens, new = max(replies, key=lambda reply: sum(reply[1]), default=([], []))
    if sum(new) < RUN:
        return None
    guesses = model.logits(tokens[:-1], len(new)).argmax(axis=1)
    run = 0
    for guess, token, is_new in zip(guesses, tokens[-len(new) :], new, strict=True):
        run = run + is_new if guess == token else 0
        if run == RUN:
            return True
    return False


def _replies(model: "Model", row: SourcedRow) -> Iterator[tuple[list[int], int]]:
    """The tokens up to the end of each reply that was trained on, and where in them the reply starts."""
    vocabulary, messages = model.vocabulary, template_messages(row.messages)
    for index, message in enumerate(messages):
        if index and message.get("role") == "assistant" and message.get("weight") != 0:
            start = len(vocabulary.encode(vocabulary.render(messages[:index], row.tools)))
            tokens = vocabulary.encode(vocabulary.render(messages[: index + 1], row.tools))
            end = next((at + 1 for at in range(start, len(tokens)) if vocabulary.ends_reply(tokens[at])), len(tokens))
            yield tokens[: min(end, start + LONGEST_REPLY, model.context_size)], start


def _new(tokens: list[int], start: int) -> list[bool]:
    seen: set[tuple[int, ...]] = set()
    flags = []
    for end in range(1, len(tokens) + 1):
        echo = tuple(tokens[max(end - ECHO, 0) : end])
        flags.append(echo not in seen)
        seen.add(echo)
    return flags[start:]
