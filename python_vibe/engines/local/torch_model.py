"""A model run by transformers, with or without a peft adapter."""

from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, DynamicCache

from python_vibe.engines.local.hf_vocabulary import HfVocabulary
from python_vibe.engines.local.model import Model

# Most processors are far faster in float32 than in 16 bits, but larger weights might not fit in memory once doubled.
FLOAT32_BYTES = 4e9


class TorchModel(Model):
    def __init__(self, base: Path, config: dict[str, Any], adapter: Path | None, context_size: int) -> None:
        super().__init__()
        self.vocabulary = HfVocabulary(base)
        self.context_size = context_size
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        small = sum(path.stat().st_size for path in base.glob("*.safetensors")) < FLOAT32_BYTES
        dtype = torch.float32 if small and self._device.type == "cpu" else "auto"
        model = AutoModelForCausalLM.from_pretrained(base, dtype=dtype, use_safetensors=True, trust_remote_code=False)
        # transformers renamed this argument.
        self._cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        if adapter:
            # By default peft only warns of weights that fit no layer, and runs the base model.
            model = PeftModel.from_pretrained(model, adapter, strict_adapter_check="error")
            # In fewer bits, merging would round much of the update away.
            if dtype == torch.float32 and "quantization_config" not in config:
                model = model.merge_and_unload()
        self._model = model.to(self._device).eval()
        self._cache = DynamicCache()

    def close(self) -> None:
        self._model = self._cache = None

    def _rewind(self, keep: int) -> int:
        if not keep:
            self._cache = DynamicCache()
        elif extra := self._cache.get_seq_length() - keep:
            self._cache.crop(-extra)
        return keep

    def _read(self, tokens: list[int], rows: int) -> np.ndarray:
        with torch.no_grad():
            ids = torch.tensor([tokens], device=self._device)
            output = self._model(input_ids=ids, use_cache=True, logits_to_keep=rows, **{self._cache_name: self._cache})
        return output.logits[0].float().cpu().numpy()
