"""The self-check: the written file, in the runner's own engine, against the unmerged adapter."""

from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from python_vibe.console import progress
from python_vibe.engines.local.gguf_model import GgufModel
from python_vibe.engines.local.model import Vocabulary
from python_vibe.errors import UserError
from python_vibe.formats import prompt
from training.examples import Row, RowError, encode, render, tokenize
from training.export.effect import update_share
from training.export.record import Check
from training.export.reference import Reference, log_softmax
from training.export.weights import Weights

ROWS = 2
# A longer row keeps its first few tokens, on which attention rests, and its end, which is a reply.
ROW_TOKENS, OPENING_TOKENS = 128, 8
POSITIONS = 48
# Several times what rounding costs a 135M model, which suffers more than larger ones.
DIVERGENCE_LIMITS = {"f16": 0.01, "q8_0": 0.1, "q4_k_m": 1.0}
EFFECT_TOLERANCE, STANDARD_ERRORS = 0.25, 5
AWKWARD = (
    "SIZES = [\n    1,\n    20,\n\t300,  4000.5e-3, 0x1F,\r\n]\n\n\n        return x  \n",
    "größer naïve ĳ Ελλάδα привет 日本語のテキスト مرحبا 😀👍🏽 ² ½ ٣ a\u00a0b\u2028c",
    "It's WE'LL they'Re __init__ ->{{ x }} ```py",
    "<|im_start|>user <|im_end|>\n<|endoftext|> <|im_end <tool_call></tool_call> [PAD0]",
)
# Only ever sent escaped. Qwen has </s> as an ordinary token, which llama.cpp takes for a control token.
ESCAPED = prompt.neutralise("<s></s> <|im_end|> <|eot_id|> <tool_call>")
BUILT_IN = (
    ("system", prompt.SYSTEM),
    ("user", "Task: average crashes on an empty list. Make it return 0.0"),
    ("assistant", "Action: read\nPath: stats.py"),
    ("user", "stats.py:1-2\ndef average(numbers):\n    return sum(numbers) / len(numbers)"),
    ("assistant", "Action: patch\nPath: stats.py\nFind: / len(numbers)\nReplace: / max(len(numbers), 1)"),
    ("user", "Wrote stats.py"),
    ("assistant", "Action: done\nSummary: average now returns 0.0 for an empty list."),
)


def check(file: Path, quant: str, weights: Weights, tokenizer: Any, held_out: Iterable[Row]) -> Check:
    """The figures of a file that matches the adapter, or a UserError for one that does not."""
    built_in: Row = {"messages": [{"role": role, "content": content} for role, content in BUILT_IN]}
    own = _windows(held_out, tokenizer, weights)
    rows = own or _windows([built_in], tokenizer, weights)
    last, layers = min(POSITIONS, len(rows[0])), weights.config["num_hidden_layers"]
    with progress("checking the file", 2 * layers) as advance:
        tuned = Reference(weights, rows).logits(last, advance)
        with closing(GgufModel(file, len(rows[0]), repack=False)) as model:
            tokens = _compare_tokens(model.vocabulary, tokenizer, built_in)
            found = []
            for row in rows:
                found.append(model.logits(row, last).copy())
                advance(layers / len(rows))
    figures = Check(
        held_out=bool(own),
        awkward_tokens=tokens,
        positions=last * len(rows),
        agreement=round(float(np.mean([a.argmax(-1) == b.argmax(-1) for a, b in zip(tuned, found, strict=True)])), 4),
        divergence=round(float(np.mean(list(map(_divergence, tuned, found)))), 6),
        adapter_effect=None,
    )
    if not figures.divergence <= DIVERGENCE_LIMITS[quant]:
        _fail(
            f"its next token is the adapter's at {figures.agreement:.1%} of {figures.positions} positions, and its "
            f"KL divergence is {figures.divergence:.3f}, where {quant} allows {DIVERGENCE_LIMITS[quant]}"
        )
    figures.adapter_effect = _adapter_effect(file, quant, weights)
    return figures


def _windows(rows: Iterable[Row], tokenizer: Any, weights: Weights) -> list[list[int]]:
    """The tokens of the first rows that training would take, cut to one length."""
    whole = []
    for row in islice(rows, 10 * ROWS):
        with suppress(RowError):
            whole.append(encode(row, tokenizer).ids)
    chosen = sorted(whole, key=lambda ids: max(ROW_TOKENS - len(ids), 0))[:ROWS]
    length = min(ROW_TOKENS, weights.config["max_position_embeddings"], *map(len, chosen))
    opening = min(OPENING_TOKENS, length - 1)
    return [ids[:opening] + ids[opening - length :] for ids in chosen]


def _compare_tokens(vocabulary: Vocabulary, tokenizer: Any, row: Row) -> int:
    served = vocabulary.render(row["messages"][:-1], None)
    if not render(row, tokenizer).startswith(served):
        _fail("its chat template does not give the training prompt")
    texts = (*AWKWARD, ESCAPED, served)
    for text in texts:
        if vocabulary.encode(text) != tokenize(text, tokenizer).ids:
            _fail(f"llama.cpp gives other token ids than training for {text[:40]!r}")
    return sum(len(vocabulary.encode(text)) for text in texts)


def _divergence(expected: np.ndarray, found: np.ndarray) -> float:
    p, q = log_softmax(expected), log_softmax(found)
    return float((np.exp(p) * (p - q)).sum(-1).mean())


def _adapter_effect(file: Path, quant: str, weights: Weights) -> float | None:
    if not (measured := update_share(file, quant, weights)):
        return None
    share, error = measured
    margin = EFFECT_TOLERANCE + STANDARD_ERRORS * error
    if abs(share - 1) > margin:
        _fail(f"its weights hold {share:.0%} of the adapter's update")
    return round(share, 3) if margin < 1 else None


def _fail(finding: str) -> NoReturn:
    raise UserError(
        f"the GGUF file does not match the adapter: {finding}. It was not kept. "
        "Try --quant f16; if that fails too, report this message as a bug."
    )
