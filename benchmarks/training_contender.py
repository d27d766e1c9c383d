"""One side of the training benchmark, in a process of its own. It prints a JSON line for each job."""

import gc
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import msgspec

from training.examples import Example
from training.train.process import tune_process

RANK, ALPHA, RATE = 16, 32, 2e-4
WARM_UP_TOKENS = 32


class Setting(msgspec.Struct, frozen=True):
    """A way to run TRL. Activation checkpointing is always off, which is faster."""

    rows_at_once: int
    attention: str = "sdpa"
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join([f"batch {self.rows_at_once}", self.attention, *self.options])


class Job(msgspec.Struct, frozen=True):
    model: str
    # Holds train.jsonl, and in steps.json the examples of each step that the trainer will take from it.
    data: str
    epochs: float
    warm_up: int
    rows_a_step: int
    precision: str = "float32"
    quantisation: str = "none"
    # How to run TRL, or None to run `training.train`.
    setting: Setting | None = None
    # Ours only.
    checkpointing: bool = False
    # TRL only: two steps on a random model with this many times fewer layers and vocabulary, to rank settings quickly.
    shrink: int = 1


class Outcome(msgspec.Struct):
    job: Job
    # Counts every row at its full length, over the steps after the warm-up.
    tokens_a_second: float
    peak_mb: float
    failure: str = ""


def time_ours(job: Job, steps: list[list[Example]]) -> float:
    from training.train.__main__ import main

    keys = {
        "base_model": job.model,
        "quantisation": job.quantisation,
        "max_length": 2**15,
        "lora.rank": RANK,
        "lora.alpha": ALPHA,
        "train.epochs": job.epochs,
        "train.batch_size": job.rows_a_step,
        "train.learning_rate": RATE,
        "train.precision": job.precision,
        "train.checkpointing": job.checkpointing,
    }
    with tempfile.TemporaryDirectory() as folder:
        recipe, out = Path(folder, "benchmark.toml"), Path(folder, "adapter")
        recipe.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        main([str(recipe), "--data", job.data, "--out", str(out)])
        ends = [json.loads(line)["seconds"] for line in (out / "metrics.jsonl").read_text().splitlines()]
    if len(ends) != len(steps):
        raise SystemExit(f"the trainer took {len(ends)} steps, and TRL is given {len(steps)}")
    return ends[-1] - [0, *ends][job.warm_up]


def time_trl(job: Job, steps: list[list[Example]], setting: Setting) -> float:
    import torch
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import TrainerCallback
    from trl import SFTConfig, SFTTrainer

    from training.base_model import load_tokenizer
    from training.train.torch_backend import CHECKPOINTING_OPTION

    ends = []

    class Clock(TrainerCallback):
        def on_train_begin(self, *args: Any, **options: Any) -> None:
            ends.append(time.perf_counter())

        def on_step_end(self, *args: Any, **options: Any) -> None:
            if torch.cuda.is_available() and len(ends) in (job.warm_up, len(steps)):
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

    class Trainer(SFTTrainer):
        def _send_telemetry(self) -> None:
            """Nothing leaves the machine."""

    model = _load(job, setting.attention)
    # Sorting a step by length leaves less to pad.
    examples = [example for step in steps for example in sorted(step, key=lambda example: len(example.ids))]
    if not torch.cuda.is_available():
        # A CPU has no kernels to compile, so short rows warm it up as well, and save minutes. The longest stays
        # whole, so that the process has its memory before the clock starts, as ours does.
        for index, example in enumerate(examples[: max(0, job.warm_up * job.rows_a_step - 1)]):
            examples[index] = Example(example.ids[-WARM_UP_TOKENS:], example.mask[-WARM_UP_TOKENS:])
    ids = [torch.tensor(example.ids) % model.config.vocab_size for example in examples]
    labels = [row.where(torch.tensor(example.mask), -100) for row, example in zip(ids, examples, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = SFTConfig(
            output_dir=folder,
            max_steps=len(steps),
            per_device_train_batch_size=setting.rows_at_once,
            gradient_accumulation_steps=job.rows_a_step // setting.rows_at_once,
            train_sampling_strategy="sequential",
            learning_rate=RATE,
            max_length=None,
            bf16=job.precision == "bfloat16",
            fp16=job.precision == "float16",
            use_cpu=not torch.cuda.is_available(),
            logging_strategy="no",
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **{CHECKPOINTING_OPTION: False},
            **dict.fromkeys(setting.options, True),
        )
        Trainer(
            model,
            arguments,
            train_dataset=Dataset.from_dict({"input_ids": ids, "labels": labels}),
            processing_class=load_tokenizer(Path(job.model)),
            peft_config=LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=ALPHA, target_modules="all-linear"),
            callbacks=[Clock()],
        ).train()
    return ends[-1] - ends[job.warm_up]


def _load(job: Job, attention: str) -> Any:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

    dtype = getattr(torch, job.precision)
    if job.shrink > 1:
        config = AutoConfig.from_pretrained(job.model, pad_token_id=None)
        config.num_hidden_layers = max(1, config.num_hidden_layers // job.shrink)
        config.vocab_size //= job.shrink
        return AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation=attention)
    options = {
        "dtype": dtype,
        "attn_implementation": attention,
        "device_map": 0 if torch.cuda.is_available() else "cpu",
    }
    if job.quantisation == "nf4":
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
    return AutoModelForCausalLM.from_pretrained(job.model, **options)


def perform(job: Job) -> Outcome:
    import torch

    steps = msgspec.json.decode(Path(job.data, "steps.json").read_bytes(), type=list[list[Example]])
    steps = steps[:2] if job.shrink > 1 else steps
    gc.collect()
    if on_gpu := torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    left_over = torch.cuda.memory_allocated() if on_gpu else 0
    try:
        seconds = time_trl(job, steps, job.setting) if job.setting else time_ours(job, steps)
    except RuntimeError as error:
        if not job.setting:
            raise
        # Some of TRL's settings need more memory or other kernels than a machine has.
        return Outcome(job, 0, 0, str(error)[:200])
    tokens = sum(len(example.ids) for step in steps[job.warm_up :] for example in step)
    return Outcome(job, tokens / seconds, (torch.cuda.max_memory_allocated() - left_over) / 1e6 if on_gpu else 0)


def main() -> None:
    jobs = msgspec.json.decode(sys.argv[1], type=list[Job])
    if not jobs[0].setting:
        tune_process()
    for job in jobs:
        with redirect_stdout(sys.stderr):
            outcome = perform(job)
        print(msgspec.json.encode(outcome).decode())


if __name__ == "__main__":
    main()
