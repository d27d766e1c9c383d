"""Watching a run on either back end: validation, the best weights, early stopping, progress and checkpoints."""

import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from python_vibe.commands.printable import printable
from python_vibe.console import Advance, progress
from python_vibe.errors import UserError
from training.adapter import Tensors
from training.examples import Example
from training.manifest import Manifest, SourceLosses
from training.train.backend import Backend, Step, count_supervised, start_afresh
from training.train.checkpoint import Checkpoint, Progress, write_checkpoint
from training.train.folder import TRACKERS, AdapterFolder
from training.train.group import Group
from training.train.metrics import Metrics, open_metrics

# Between validations, a checkpoint is written this often at most, and takes at most this share of the time.
SAVE_SECONDS = 30
SAVE_SHARE = 0.02
RECENT_STEPS = 10


class Monitor:
    def __init__(
        self,
        backend: Backend,
        steps: Sequence[Step],
        valid: Mapping[str, Sequence[Example]],
        folder: AdapterFolder,
        group: Group,
    ) -> None:
        self._backend, self._steps, self._valid, self._folder, self._group = backend, steps, valid, folder, group
        self._best: Tensors = {}
        self._metrics: Metrics | None = None
        self._advance: Advance = lambda amount=1, note="": None
        self._next_save = 0.0

    def begin(self, manifest: Manifest) -> None:
        start_afresh(self._backend, manifest.seed)
        self._progress = Progress(manifest)

    def resume(self, checkpoint: Checkpoint) -> None:
        self._progress, self._best = checkpoint.progress, checkpoint.best
        self._backend.restore(checkpoint.weights, (checkpoint.means, checkpoint.squares), self.manifest.steps)
        self._group.say(f"Resuming after step {self.manifest.steps} of {len(self._steps)}")

    @property
    def manifest(self) -> Manifest:
        return self._progress.manifest

    def train(self) -> Tensors:
        """Take the steps that remain, and return the weights to keep."""
        manifest = self.manifest
        with ExitStack() as stack:
            if self._group.leads:
                self._open_outputs(stack)
            self._clock = time.monotonic()
            if self._valid and manifest.steps == 0:
                manifest.losses.valid_before, by_source = self._validate()
                for source, loss in by_source.items():
                    manifest.losses.by_source[source] = SourceLosses(rows=len(self._valid[source]), valid_before=loss)
                self._lap()
            if self._goes_on():
                self._interrupted = stack.enter_context(_deferred_interrupt())
                self._backend.train(self._steps[manifest.steps :], self._after_step)
        return self._best or self._backend.weights()

    def _open_outputs(self, stack: ExitStack) -> None:
        folder, manifest = self._folder, self.manifest
        self._metrics = stack.enter_context(
            open_metrics(folder.metrics, self._progress.metrics_bytes, manifest.recipe, folder.path / TRACKERS)
        )
        self._advance = stack.enter_context(progress("Training", len(self._steps), done=manifest.steps))

    def _goes_on(self) -> bool:
        return self.manifest.steps < len(self._steps) and not self.manifest.stopped_early

    def _after_step(self, loss: float, grad_norm: float) -> bool:
        self._check_finite(loss + grad_norm)
        self._record(loss, grad_norm)
        done, every = self.manifest.steps, self.manifest.recipe.train.validate_every
        milestone = done % every == 0 or done == len(self._steps)
        if milestone:
            self._keep_best()
        interrupted = self._group.sum(self._interrupted.is_set()) > 0
        if milestone or interrupted or time.monotonic() >= self._next_save:
            self._save()
        self._lap()
        if interrupted:
            self._group.say(f"Saved step {done} of {len(self._steps)}. Run the same command to go on.")
            raise KeyboardInterrupt
        return self._goes_on()

    def _record(self, loss: float, grad_norm: float) -> None:
        manifest, step = self.manifest, self._steps[self.manifest.steps]
        tokens = sum(len(example.ids) for example in step.examples)
        speed = tokens / max(self._lap(), 1e-9)
        manifest.steps += 1
        manifest.tokens += tokens
        manifest.supervised_tokens += step.supervised
        recent = self._progress.recent_losses = [*self._progress.recent_losses, loss][-RECENT_STEPS:]
        manifest.losses.train = statistics.fmean(recent)
        self._log(loss=loss, grad_norm=grad_norm, learning_rate=step.learning_rate, tokens_per_second=round(speed, 1))
        self._advance(note=f"loss {manifest.losses.train:.3f}, {manifest.tokens / manifest.seconds:,.0f} tokens/s")

    def _keep_best(self) -> None:
        manifest, settings = self.manifest, self.manifest.recipe.train
        if not self._valid:
            manifest.best_step = manifest.steps
            return
        loss, by_source = self._validate()
        if manifest.losses.valid is None or loss < manifest.losses.valid:
            manifest.losses.valid, manifest.best_step, self._best = loss, manifest.steps, self._backend.weights()
            for source, losses in manifest.losses.by_source.items():
                losses.valid = by_source.get(source)
        stalled = 0 < settings.patience * settings.validate_every <= manifest.steps - manifest.best_step
        manifest.stopped_early = stalled and manifest.steps < len(self._steps)

    def _validate(self) -> tuple[float, dict[str, float]]:
        """The loss over all validation rows, and over each source's. Every row is computed once."""
        size = self.manifest.recipe.train.batch_size
        totals = {
            source: sum(self._backend.loss(rows[start : start + size]) for start in range(0, len(rows), size))
            for source, rows in self._valid.items()
        }
        self._check_finite(sum(totals.values()))
        loss = sum(totals.values()) / sum(map(count_supervised, self._valid.values()))
        by_source = {source: totals[source] / count_supervised(rows) for source, rows in self._valid.items()}
        self._log(valid_loss=loss, **{f"valid_loss/{source}": value for source, value in by_source.items()})
        each = ", ".join(f"{printable(source)} {value:.3f}" for source, value in by_source.items())
        self._group.say(f"Validation loss at step {self.manifest.steps}: {loss:.3f}" + f" ({each})" * (len(totals) > 1))
        return loss, by_source

    def _check_finite(self, value: float) -> None:
        if math.isfinite(value):
            return
        manifest = self.manifest
        advice = f"Lower train.learning_rate from {manifest.recipe.train.learning_rate:g}"
        if manifest.steps == 0:
            advice = "Nothing has been learnt yet, so check the weights of base_model"
        if manifest.precision != "float32":
            advice += ", or set train.precision=float32"
        again = ", and start again with --overwrite" if self._folder.checkpoint.exists() else ""
        raise UserError(
            f"the loss or its gradient became NaN or infinite after step {manifest.steps}. {advice}{again}."
        )

    def _log(self, **figures: float) -> None:
        if self._metrics:
            self._metrics.log(self.manifest.steps, **figures, seconds=round(self.manifest.seconds, 3))

    def _save(self) -> None:
        if not self._metrics:
            return
        self._lap()
        self._progress.metrics_bytes = self._metrics.file.tell()
        checkpoint = Checkpoint(self._progress, self._backend.weights(), *self._backend.moments(), self._best)
        write_checkpoint(self._folder.checkpoint, checkpoint)
        self._next_save = time.monotonic() + max(SAVE_SECONDS, self._lap() / SAVE_SHARE)

    def _lap(self) -> float:
        """The seconds since the last lap, which are added to the run's."""
        before, self._clock = self._clock, time.monotonic()
        self.manifest.seconds += self._clock - before
        return self._clock - before


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let the first Ctrl-C or SIGTERM wait for the end of the step. A second Ctrl-C stops at once."""
    asked = threading.Event()

    def note(number: int, frame: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
