"""The torch back end: peft and bitsandbytes under TRL's trainer, on the CPU or CUDA."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, PrinterCallback, TrainerCallback
from transformers.utils.logging import disable_progress_bar
from trl import SFTConfig, SFTTrainer

from python_vibe.files import scratch_dir
from training.adapter import Tensors
from training.examples import Example
from training.recipe import Recipe
from training.train.backend import ADAM_BETAS, ADAM_EPSILON, AfterStep, Step, loading
from training.train.fast import Stepper
from training.train.group import Group
from training.train.hardware import Hardware

# Stepper does the checkpointing, so the trainer's is turned off, under whichever name this transformers uses.
CHECKPOINTING_OPTION = next(
    key for key in ("activation_checkpointing", "gradient_checkpointing") if hasattr(SFTConfig, key)
)


def load_model(recipe: Recipe, base: Path, hardware: Hardware) -> Any:
    """The base in its compute type or in NF4, with float32 LoRA on every linear layer but the head."""
    disable_progress_bar()
    dtype = getattr(torch, hardware.precision)
    options = {"dtype": dtype, "device_map": {"": torch.cuda.current_device() if hardware.kind == "cuda" else "cpu"}}
    if recipe.quantisation == "nf4":
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
    with loading(recipe, OSError, ValueError, RuntimeError, SafetensorError):
        model, report = AutoModelForCausalLM.from_pretrained(base, output_loading_info=True, **options)
        if missing := report["missing_keys"]:
            raise ValueError(f"its files lack {min(missing)}")  # transformers would go on with random values
    _remove_dropout(model)
    lora = LoraConfig(
        task_type="CAUSAL_LM", r=recipe.lora.rank, lora_alpha=recipe.lora.alpha, target_modules="all-linear"
    )
    return get_peft_model(model, lora)


def _remove_dropout(model: Any) -> None:
    """With nothing random in a step, a resumed or distributed run ends where a plain one does."""
    model.config.attention_dropout = 0.0
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        elif isinstance(getattr(module, "attention_dropout", None), float):
            module.attention_dropout = 0.0


class TorchBackend:
    def __init__(self, recipe: Recipe, base: Path, tokenizer: Any, hardware: Hardware, group: Group) -> None:
        self.settings, self.tokenizer, self.group = recipe.train, tokenizer, group
        self.model = load_model(recipe, base, hardware)
        self._lora = {name.replace(".default.", "."): p for name, p in self.model.named_parameters() if p.requires_grad}
        self._stepper = Stepper(self.model, checkpointing=recipe.train.checkpointing is True)
        if self._stepper.obstacle:
            group.say(f"Prefixes cannot be shared with {self._stepper.obstacle}, so each row runs by itself")
        self.optimiser = torch.optim.AdamW(
            self._lora.values(), betas=ADAM_BETAS, eps=ADAM_EPSILON, weight_decay=recipe.train.weight_decay, fused=True
        )

    def weights(self) -> Tensors:
        return {name: _copied(parameter) for name, parameter in self._lora.items()}

    def moments(self) -> tuple[Tensors, Tensors]:
        means, squares = (
            {name: _copied(self.optimiser.state[parameter][key]) for name, parameter in self._lora.items()}
            for key in ("exp_avg", "exp_avg_sq")
        )
        return means, squares

    @torch.no_grad()
    def restore(self, weights: Tensors, moments: tuple[Tensors, Tensors], steps_done: int) -> None:
        for name, parameter in self._lora.items():
            parameter.copy_(torch.tensor(weights[name]))
            self.optimiser.state[parameter] = {
                "step": parameter.new_tensor(steps_done),
                "exp_avg": parameter.new_tensor(moments[0][name]),
                "exp_avg_sq": parameter.new_tensor(moments[1][name]),
            }

    def loss(self, examples: Sequence[Example]) -> float:
        share = self.group.share(examples)
        return self.group.sum(self._stepper.loss(share) if share else 0.0)

    def backward(self, step: Step) -> tuple[float, float]:
        """Leave the whole step's gradients on every process. Returns its loss and gradient norm."""
        share = self.group.share(step.examples)
        loss = self.group.sum(self._stepper.backward(share, step.supervised) if share else 0.0)
        for parameter in self._lora.values():
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        gradients = [parameter.grad for parameter in self._lora.values()]
        if self.group.size > 1:
            total = torch.cat([gradient.flatten() for gradient in gradients])
            torch.distributed.all_reduce(total)
            for gradient, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(part.view_as(gradient))
        return loss, torch.nn.utils.get_total_norm(gradients).item()

    def train(self, steps: Sequence[Step], after_step: AfterStep) -> None:
        with scratch_dir() as unused:
            PlannedTrainer(self, steps, after_step, str(unused)).train()


class PlannedTrainer(SFTTrainer):
    """TRL's trainer, fed one planned step at a time. Validation, logging and saving are left to `after_step`."""

    def __init__(self, backend: TorchBackend, steps: Sequence[Step], after_step: AfterStep, folder: str) -> None:
        self._backend, self._steps = backend, steps
        self._outcome = (0.0, 0.0)
        arguments = SFTConfig(
            output_dir=folder,
            max_steps=len(steps),
            max_grad_norm=backend.settings.max_grad_norm,
            seed=backend.settings.seed,
            use_cpu=backend.model.device.type == "cpu",
            bf16=False,
            dataset_kwargs={"skip_prepare_dataset": True},
            logging_strategy="no",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **{CHECKPOINTING_OPTION: False},
        )
        # One process drives one GPU, however many are visible.
        arguments._n_gpu = min(arguments.n_gpu, 1)
        for parameters in backend.optimiser.param_groups:
            parameters["lr"] = parameters["initial_lr"] = 1.0
        schedule = torch.optim.lr_scheduler.LambdaLR(backend.optimiser, lambda i: steps[i % len(steps)].learning_rate)
        super().__init__(
            backend.model,
            arguments,
            train_dataset=Dataset.from_dict({"step": range(len(steps))}),
            processing_class=backend.tokenizer,
            optimizers=(backend.optimiser, schedule),
            callbacks=[_AfterStep(self, after_step)],
        )
        self.remove_callback(PrinterCallback)

    def get_train_dataloader(self) -> Any:
        return torch.utils.data.DataLoader(self.train_dataset, batch_size=None)

    def training_step(self, model: Any, inputs: dict[str, int], num_items_in_batch: Any = None) -> torch.Tensor:
        self._outcome = self._backend.backward(self._steps[inputs["step"]])
        return torch.tensor(self._outcome[0], device=self.args.device)

    def _wrap_model(self, model: Any, *args: Any, **options: Any) -> Any:
        # Any wrapper keeps DistributedDataParallel off, whose hooks expect one backward pass a step.
        # The trainer searches this one for parameters several times a step, which in a whole model is slow.
        return torch.nn.ParameterList(parameter for parameter in model.parameters() if parameter.requires_grad)

    def _send_telemetry(self) -> None:
        """TRL would tell the Hub about the model and the hardware."""


class _AfterStep(TrainerCallback):
    def __init__(self, trainer: PlannedTrainer, after_step: AfterStep) -> None:
        self._trainer, self._after_step = trainer, after_step

    def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if not self._after_step(*self._trainer._outcome):
            control.should_training_stop = True


def _copied(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", copy=True).numpy()
