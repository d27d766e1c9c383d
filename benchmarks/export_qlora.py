"""Which base a QLoRA adapter is better merged onto: python -m benchmarks.export_qlora RUN DATASET

Each merge is written as a GGUF file, and scored by its loss on the dataset's held-out replies.
"""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from python_vibe.console import Parser, positive, say
from python_vibe.engines.local.gguf_model import GgufModel
from training.base_model import load_tokenizer
from training.examples import Example, read_examples
from training.export.folder import ONTO, QUANTS
from training.export.gguf_file import write_merged
from training.export.reference import log_softmax
from training.export.run import open_run
from training.export.weights import Weights


def row_losses(file: Path, examples: list[Example]) -> np.ndarray:
    """The mean loss of each row's supervised tokens."""
    losses = []
    with closing(GgufModel(file, max(len(example.ids) for example in examples))) as model:
        for example in examples:
            first = example.mask.index(True)
            scores = log_softmax(model.logits(example.ids[:-1], len(example.ids) - first))
            losses.append(-scores[np.arange(len(scores)), example.ids[first:]][example.mask[first:]].mean())
    return np.array(losses)


def main() -> None:
    parser = Parser(description=__doc__, example="python -m benchmarks.export_qlora adapters/nf4 data/demo")
    parser.add_argument("run", type=Path, help="trained with quantisation=nf4")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rows", type=positive, default=24)
    args = parser.parse_args()
    base = open_run(args.run).base()
    tokenizer = load_tokenizer(base)
    examples = [e for e in read_examples(args.dataset / "valid.jsonl", tokenizer) if len(e.ids) <= 512][: args.rows]
    rows = []
    for quant in QUANTS:
        losses = {}
        for onto in ONTO:
            say(f"{quant}, onto the {onto} weights")
            with tempfile.TemporaryDirectory() as scratch:
                file = Path(scratch, "model.gguf")
                write_merged(Weights(base, args.run, nf4=onto == "trained"), tokenizer, file, quant, None)
                losses[onto] = row_losses(file, examples)
        gain = losses["original"] - losses["trained"]
        error = gain.std(ddof=1) / len(gain) ** 0.5
        means = (f"{losses[onto].mean():.3f}" for onto in ("trained", "original"))
        rows.append([quant.upper(), *means, f"{gain.mean():+.3f} ± {error:.3f}", f"{(gain > 0).sum()}/{len(gain)}"])
    print_table(["file", "onto trained", "onto original", "difference ± s.e.", "rows where trained wins"], rows)


if __name__ == "__main__":
    main()
