"""Training speed and peak memory beside TRL's SFTTrainer at its fastest: python -m benchmarks.training"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.measure import measure, print_table
from benchmarks.training_contender import Job, Outcome, Setting
from benchmarks.training_rows import SHAPES, first_layers, make_rows
from python_vibe.console import Parser, exit_status, positive, say
from python_vibe.errors import UserError
from training.base_model import fetch, load_tokenizer
from training.examples import read_examples
from training.train.hardware import cpu_has_bfloat16
from training.train.plan import plan_steps

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# TRL's settings are ranked on a model this many times smaller, and only the fastest runs on the whole model.
TRIAL_SHRINK = 10
ROWS_A_STEP = 8
HEADER = ("Rows", "Setting", "Ours, tok/s", "TRL, tok/s", "Ratio", "Ours, MB", "TRL, MB", "TRL's fastest setting")


def prepare(rows: str, model: Path, steps: int, warm_up: int, folder: Path) -> Job:
    """Write the rows of a shape or a dataset folder, and the steps that both sides take."""
    folder.mkdir()
    tokenizer, size = load_tokenizer(model), SHAPES[rows].rows_a_step if rows in SHAPES else ROWS_A_STEP
    wanted = (warm_up + steps) * size
    if rows in SHAPES:
        lines = [json.dumps(row) + "\n" for row in make_rows(SHAPES[rows], wanted, tokenizer)]
        (folder / "train.jsonl").write_text("".join(lines))
    else:
        shutil.copy(Path(rows, "train.jsonl"), folder)
    examples = read_examples(folder / "train.jsonl", tokenizer)
    if len(examples) < wanted:
        raise UserError(f"{rows} has {len(examples)} rows, and these steps need {wanted}. Lower --steps.")
    plan = plan_steps(examples, size, wanted / len(examples), seed=0)
    (folder / "steps.json").write_bytes(msgspec.json.encode([[examples[index] for index in step] for step in plan]))
    return Job(str(model), str(folder), wanted / len(examples), warm_up, size)


def run(jobs: Sequence[Job]) -> list[Outcome]:
    """In one process. Peak memory is what torch allocated on the GPU for each job, or else the whole process's."""
    argv = [sys.executable, "-m", "benchmarks.training_contender", msgspec.json.encode(jobs).decode()]
    measured = measure(argv, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    outcomes = [msgspec.json.decode(line, type=Outcome) for line in measured.output.splitlines()]
    for outcome in outcomes:
        outcome.peak_mb = outcome.peak_mb or measured.peak_mb
        job = outcome.job
        side = f"TRL{' (trial)' * (job.shrink > 1)}, {job.setting}" if job.setting else "ours"
        figures = outcome.failure or f"{outcome.tokens_a_second:,.0f} tok/s, {outcome.peak_mb:,.0f} MB"
        say(f"  {describe(job)}, {side}: {figures}")
    return outcomes


def describe(job: Job) -> str:
    return job.precision + ", NF4" * (job.quantisation == "nf4") + ", checkpointing" * job.checkpointing


def fastest(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=lambda outcome: outcome.tokens_a_second)


def trl_settings(job: Job, rows: str) -> list[Setting]:
    if rows == "long":
        # One such row takes 16 GB, so two at once do not fit, and nor does eager attention, which keeps every score.
        return [Setting(1)]
    batches = [Setting(size, attention) for size in (1, 2, job.rows_a_step) for attention in ("sdpa", "eager")]
    return [*batches, Setting(2, options=("padding_free",))]


def best_setting(job: Job, rows: str) -> Setting:
    trials = [replace(job, setting=each, shrink=TRIAL_SHRINK) for each in trl_settings(job, rows)]
    return (fastest(run(trials)).job if len(trials) > 1 else trials[0]).setting


def table_row(rows: str, ours: Outcome, trl: Outcome) -> list[str]:
    speeds = [f"{side.tokens_a_second:,.0f}" for side in (ours, trl)]
    peaks = [f"{side.peak_mb:,.0f}" for side in (ours, trl)]
    return [
        rows,
        describe(ours.job),
        *speeds,
        "TRL failed" if trl.failure else f"{ours.tokens_a_second / trl.tokens_a_second:.2f}x",
        *peaks,
        str(trl.job.setting),
    ]


def parse_setting(text: str) -> Setting:
    batch, attention = text.split(",")
    return Setting(positive(batch), attention)


def add_row_options(parser: Parser, steps: int) -> None:
    parser.add_argument("--rows", nargs="*", choices=SHAPES, default=[*SHAPES], help="kinds of made-up rows")
    parser.add_argument("--data", nargs="*", default=[], metavar="DIR", help="dataset folders to time as well")
    parser.add_argument("--steps", type=positive, default=steps, help="timed steps, after the warm-up")


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def compare(args: argparse.Namespace, scratch: Path, notes: list[str]) -> Iterator[list[str]]:
    model = fetch(args.model)
    if args.layers:
        model = first_layers(model, args.layers, scratch / f"{args.layers}-layers")
    for number, rows in enumerate([*args.rows, *args.data]):
        say(f"Rows: {rows}")
        # A step of long rows takes minutes, beside which warming up makes no difference.
        job = prepare(rows, model, args.steps, int(rows != "long"), scratch / str(number))
        for precision in args.precision:
            job = replace(job, precision=precision)
            setting = args.trl or best_setting(job, rows)
            (trl,), (ours,) = run([replace(job, setting=setting)]), run([job])
            yield table_row(rows, ours, trl)
        if rows == "shared":
            with busy_process():
                kept = run([job])[0].tokens_a_second / ours.tokens_a_second
            notes.append(f"Beside one busy process, ours keeps {kept:.0%} of its speed ({rows}, {job.precision}).")


def main() -> None:
    parser = Parser(description=__doc__, example="python -m benchmarks.training --rows shared --data data/demo")
    add_row_options(parser, steps=1)
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--layers", type=positive, help="use only the model's first layers, for a quick look")
    parser.add_argument("--trl", type=parse_setting, metavar="BATCH,ATTENTION", help="skip ranking TRL's settings")
    precisions = ["float32", "bfloat16"]
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions[: 1 + cpu_has_bfloat16()])
    args = parser.parse_args()
    notes: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print_table(HEADER, compare(args, Path(scratch), notes))
        finally:
            print(*notes)


if __name__ == "__main__":
    sys.exit(exit_status(main))
