"""A model run by MLX, with or without an adapter in MLX's own form."""

from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import can_trim_prompt_cache, make_prompt_cache, trim_prompt_cache
from mlx_lm.tuner.utils import load_adapters
from mlx_lm.utils import load_model

from python_vibe.engines.local.hf_vocabulary import HfVocabulary
from python_vibe.engines.local.model import Model


class MlxModel(Model):
    def __init__(self, base: Path, config: dict[str, Any], adapter: Path | None, context_size: int) -> None:
        super().__init__()
        self.vocabulary = HfVocabulary(base)
        self.context_size = context_size
        self._model, _ = load_model(base, model_config=_rope(config))
        if adapter:
            load_adapters(self._model, str(adapter))
        self._model.eval()
        mx.eval(self._model.parameters())
        self._cache = make_prompt_cache(self._model)
        self._length = 0
        self.rewinds = can_trim_prompt_cache(self._cache)

    def close(self) -> None:
        self._model = self._cache = None

    def _rewind(self, keep: int) -> int:
        extra = self._length - keep
        if not keep or (extra and trim_prompt_cache(self._cache, extra) != extra):
            self._cache, keep = make_prompt_cache(self._model), 0
        self._length = keep
        return keep

    def _read(self, tokens: list[int], rows: int) -> np.ndarray:
        # MLX is lazy: the logits of this first part are never used, so never computed.
        if len(tokens) > rows:
            self._model(mx.array([tokens[:-rows]]), cache=self._cache)
        self._length += len(tokens)
        logits = self._model(mx.array([tokens[-rows:]]), cache=self._cache)[0].astype(mx.float32)
        # NumPy would compute them too, but would hold up other threads meanwhile.
        mx.eval(logits)
        return np.array(logits)


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 saves these settings under a key that mlx-lm ignores."""
    rope = config.get("rope_parameters") or {}
    scaling = {"rope_scaling": rope} if rope.get("rope_type", "default") != "default" else {}
    return {"rope_theta": rope["rope_theta"], **scaling} if "rope_theta" in rope else {}
