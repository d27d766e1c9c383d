"""A GGUF file, run through llama.cpp's low-level API."""

import ctypes
import math
import os
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
import psutil

from python_vibe.engines.grammar import action_grammar
from python_vibe.engines.limits import (
    CONFIDENCE_KEY,
    NOTES_KEY,
    PROTOCOL_KEY,
    RESAMPLE_KEY,
    check_protocol,
    context_for,
    min_confidence,
    wants_resampling,
    writes_notes,
)
from python_vibe.engines.local.gguf_grammar import GrammarConstraint, character_tokens
from python_vibe.engines.local.gguf_vocabulary import GgufVocabulary
from python_vibe.engines.local.model import BATCH, Model
from python_vibe.errors import UserError

_LOG_ERROR = 4
_errors: deque[str] = deque(maxlen=20)


@llama.llama_log_callback
def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        _errors.append(" ".join(text.decode(errors="replace").split()))


def _cause() -> str:
    return _errors[0][:200] if _errors else "no reason given"


class GgufModel(Model):
    vocabulary: GgufVocabulary

    def __init__(self, path: Path, context_size: int | None, *, repack: bool = True) -> None:
        """Without `repack`, the weights stay mapped from the file: slower, but with no copy in memory or on a GPU."""
        super().__init__()
        llama.llama_log_set(_log, None)
        llama.llama_backend_init()
        _errors.clear()
        settings = llama.llama_model_default_params()
        if not repack:
            settings.use_extra_bufts, settings.n_gpu_layers = False, 0
        self._model = llama.llama_model_load_from_file(os.fsencode(path), settings)
        if not self._model:
            raise UserError(f"llama.cpp cannot load {path} ({_cause()}). Export or download the model again.")
        self._releases = [weakref.finalize(self, llama.llama_model_free, self._model)]
        self.tuned = check_protocol(str(path), self._metadata(PROTOCOL_KEY))
        self.resample = wants_resampling(self._metadata(RESAMPLE_KEY), tuned=self.tuned)
        self.notes = writes_notes(self._metadata(NOTES_KEY))
        self.min_confidence = min_confidence(str(path), self._metadata(CONFIDENCE_KEY))
        if not (template := self._metadata("tokenizer.chat_template")):
            raise UserError(f"{path} has no chat template. Use the model's Instruct version.")
        self.vocabulary = GgufVocabulary(llama.llama_model_get_vocab(self._model), template)
        self._characters = character_tokens(self.vocabulary)
        self.context_size = context_for(
            str(path), context_size, llama.llama_model_n_ctx_train(self._model), tuned=self.tuned
        )
        self.rewinds = not (llama.llama_model_is_recurrent(self._model) or llama.llama_model_is_hybrid(self._model))
        self._context = llama.llama_init_from_model(self._model, self._settings())
        if not self._context:
            raise UserError(f"llama.cpp cannot start {path} ({_cause()}). Lower the context size, or free some memory.")
        self._releases.append(weakref.finalize(self, llama.llama_free, self._context))

    def action_constraint(self, barred: tuple[str, ...], *, note: bool = False) -> GrammarConstraint:
        grammar = action_grammar(barred, open_ended=not self.tuned, note=note)
        return GrammarConstraint(self.vocabulary, self._characters, grammar)

    def close(self) -> None:
        while self._releases:
            self._releases.pop()()
        # Later use must fail in Python, not read freed memory.
        vars(self).pop("vocabulary", None)

    def _rewind(self, keep: int) -> int:
        memory = llama.llama_get_memory(self._context)
        if llama.llama_memory_seq_rm(memory, 0, keep, -1):
            return keep
        llama.llama_memory_clear(memory, True)
        return 0

    def _read(self, tokens: list[int], rows: int) -> np.ndarray:
        ids = (llama.llama_token * len(tokens))(*tokens)
        batch = llama.llama_batch_get_one(ids, len(tokens))
        batch.logits = (ctypes.c_int8 * len(tokens))(*[0] * (len(tokens) - rows), *[1] * rows)
        _errors.clear()
        if llama.llama_decode(self._context, batch):
            raise UserError(f"llama.cpp failed ({_cause()}). Lower the context size, or free some memory.")
        return np.ctypeslib.as_array(llama.llama_get_logits(self._context), (rows, self.vocabulary.size))

    def _metadata(self, key: str) -> str:
        size = llama.llama_model_meta_val_str(self._model, key.encode(), None, 0) + 1
        buffer = ctypes.create_string_buffer(size)
        llama.llama_model_meta_val_str(self._model, key.encode(), buffer, size)
        return buffer.value.decode(errors="replace")

    def _settings(self) -> Any:
        settings = llama.llama_context_default_params()
        settings.n_ctx = self.context_size
        settings.n_batch = settings.n_ubatch = BATCH
        settings.n_threads = settings.n_threads_batch = _threads()
        return settings


def _threads() -> int:
    """One for each core that is ours. The threads spin while they wait, so one too many costs far more than it adds."""
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(setting):
        return int(setting)
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)
