"""llama.cpp's low-level API as two objects: a vocabulary, and a model that remembers the last text it read."""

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

from python_vibe.engines.limits import PROTOCOL_KEY, check_protocol, context_for
from python_vibe.errors import UserError

BATCH = 512
_LOG_ERROR = 4
_errors: deque[str] = deque(maxlen=20)


@llama.llama_log_callback
def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        _errors.append(" ".join(text.decode(errors="replace").split()))


def _cause() -> str:
    return _errors[0][:200] if _errors else "no reason given"


class Vocabulary:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.size: int = llama.llama_vocab_n_tokens(handle)
        self._pieces: dict[int, bytes] = {}

    def encode(self, data: bytes) -> list[int]:
        tokens = (llama.llama_token * (len(data) + 8))()
        return tokens[: llama.llama_tokenize(self.handle, data, len(data), tokens, len(tokens), False, True)]

    def piece(self, token: int) -> bytes:
        if token not in self._pieces:
            size = -llama.llama_token_to_piece(self.handle, token, None, 0, 0, True)
            buffer = ctypes.create_string_buffer(size)
            llama.llama_token_to_piece(self.handle, token, buffer, size, 0, True)
            self._pieces[token] = buffer.raw
        return self._pieces[token]

    def ends_reply(self, token: int) -> bool:
        return llama.llama_vocab_is_eog(self.handle, token)


class Model:
    def __init__(self, path: Path, context_size: int | None) -> None:
        llama.llama_log_set(_log, None)
        llama.llama_backend_init()
        _errors.clear()
        self._model = llama.llama_model_load_from_file(os.fsencode(path), llama.llama_model_default_params())
        if not self._model:
            raise UserError(f"llama.cpp cannot load {path} ({_cause()}). Export or download the model again.")
        self._releases = [weakref.finalize(self, llama.llama_model_free, self._model)]
        check_protocol(str(path), self.metadata(PROTOCOL_KEY))
        self.vocabulary = Vocabulary(llama.llama_model_get_vocab(self._model))
        self.context_size = context_for(str(path), context_size, llama.llama_model_n_ctx_train(self._model))
        # A recurrent layer's state cannot be wound back to an earlier token.
        self.rewinds = not (llama.llama_model_is_recurrent(self._model) or llama.llama_model_is_hybrid(self._model))
        self._context = llama.llama_init_from_model(self._model, self._settings())
        if not self._context:
            raise UserError(f"llama.cpp cannot start {path} ({_cause()}). Lower the context size, or free some memory.")
        self._releases.append(weakref.finalize(self, llama.llama_free, self._context))
        self._cached: list[int] = []

    def metadata(self, key: str) -> str:
        size = llama.llama_model_meta_val_str(self._model, key.encode(), None, 0) + 1
        buffer = ctypes.create_string_buffer(size)
        llama.llama_model_meta_val_str(self._model, key.encode(), buffer, size)
        return buffer.value.decode(errors="replace")

    def logits(self, tokens: list[int], rows: int) -> np.ndarray:
        """The logits after each of the last `rows` tokens, valid until the next call. Only new tokens are computed."""
        self._rewind(min(_shared(self._cached, tokens), len(tokens) - rows))
        while (left := len(tokens) - len(self._cached)) > BATCH:
            self._read(tokens[len(self._cached) :][: min(BATCH, left - rows)], 0)
        self._read(tokens[len(self._cached) :], rows)
        return np.ctypeslib.as_array(llama.llama_get_logits(self._context), (rows, self.vocabulary.size))

    def close(self) -> None:
        while self._releases:
            self._releases.pop()()

    def _rewind(self, keep: int) -> None:
        memory = llama.llama_get_memory(self._context)
        del self._cached[keep:]
        if not llama.llama_memory_seq_rm(memory, 0, keep, -1):
            self._cached.clear()
            llama.llama_memory_clear(memory, True)

    def _read(self, tokens: list[int], rows: int) -> None:
        ids = (llama.llama_token * len(tokens))(*tokens)
        batch = llama.llama_batch_get_one(ids, len(tokens))
        batch.logits = (ctypes.c_int8 * len(tokens))(*[0] * (len(tokens) - rows), *[1] * rows)
        _errors.clear()
        if llama.llama_decode(self._context, batch):
            raise UserError(f"llama.cpp failed ({_cause()}). Lower the context size, or free some memory.")
        self._cached += tokens

    def _settings(self) -> Any:
        settings = llama.llama_context_default_params()
        settings.n_ctx = self.context_size
        settings.n_batch = settings.n_ubatch = BATCH
        settings.n_threads = settings.n_threads_batch = _threads()
        return settings


def _shared(first: list[int], second: list[int]) -> int:
    size = min(len(first), len(second))
    if first[:size] == second[:size]:
        return size
    return next(index for index in range(size) if first[index] != second[index])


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
