"""A tiny random qwen2 quantised to four bits by mlx-lm, and the same weights for torch."""

import json

from tests.support.tiny import save_tiny

# Qwen's own value. Stock mlx-lm assumes it, since it does not read what transformers 5 saves.
QWEN_ROPE = {"rope_type": "default", "rope_theta": 1e6}


def save_tiny_4bit(folder):
    """Returns the quantised folder, and a float32 one that holds its dequantised weights."""
    from mlx_lm import convert

    original, quantised, dequantised = folder / "original", folder / "4bit", folder / "dequantised"
    save_tiny(original, "qwen2", rope_parameters=QWEN_ROPE)
    convert(str(original), str(quantised), quantize=True, q_bits=4, dtype="float32")
    convert(str(quantised), str(dequantised), dequantize=True)
    assert json.loads((quantised / "config.json").read_text())["quantization"]["bits"] == 4
    return quantised, dequantised
