"""What the adapter predicts: the model as transformers defines it, in float32, with the adapter left unmerged.

Each weight is read once and dropped, so a model of any size fits in memory.
"""

from collections.abc import Callable

import numpy as np

from training.export.support import head_size_of, rope_of
from training.export.tensors import ALL, row_blocks
from training.export.weights import EMBEDDING, Weights

BLOCK_VALUES = 2**22


class Reference:
    def __init__(self, weights: Weights, ids: list[list[int]]) -> None:
        """`ids` are rows of one length."""
        self._weights, self._ids = weights, np.array(ids)
        self._head_size, length = head_size_of(weights.config), self._ids.shape[1]
        rates = rope_of(weights.config)["rope_theta"] ** -(np.arange(0, self._head_size, 2) / self._head_size)
        angles = np.outer(np.arange(length), rates).astype(np.float32)
        self._cos, self._sin = np.cos(angles), np.sin(angles)
        self._future = np.triu(np.full((length, length), -np.inf, np.float32), 1)

    def logits(self, last: int, after_layer: Callable[[], None]) -> np.ndarray:
        """After each of the `last` tokens of each row."""
        embedding = self._weights.base(EMBEDDING)
        x = np.array([[embedding(slice(token, token + 1))[0] for token in row] for row in self._ids])
        for number in range(self._weights.config["num_hidden_layers"]):
            layer = f"model.layers.{number}"
            x += self._attention(f"{layer}.self_attn", self._norm(f"{layer}.input_layernorm", x))
            x += self._mlp(f"{layer}.mlp", self._norm(f"{layer}.post_attention_layernorm", x))
            after_layer()
        return self._linear(self._weights.head.removesuffix(".weight"), self._norm("model.norm", x[:, -last:]))

    def _attention(self, module: str, x: np.ndarray) -> np.ndarray:
        q, k, v = (self._heads(module, part, x) for part in "qkv")
        k, v = (shared.repeat(q.shape[1] // shared.shape[1], axis=1) for shared in (k, v))
        scores = self._rotated(q) @ self._rotated(k).swapaxes(2, 3) * self._head_size**-0.5 + self._future
        mixed = np.exp(log_softmax(scores)) @ v
        return self._linear(f"{module}.o_proj", mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1))

    def _heads(self, module: str, part: str, x: np.ndarray) -> np.ndarray:
        heads = self._linear(f"{module}.{part}_proj", x).reshape(*x.shape[:2], -1, self._head_size).swapaxes(1, 2)
        norm = f"{module}.{part}_norm"
        return self._norm(norm, heads) if f"{norm}.weight" in self._weights.shapes else heads

    def _rotated(self, heads: np.ndarray) -> np.ndarray:
        first, second = np.split(heads, 2, axis=-1)
        return np.concatenate([first * self._cos - second * self._sin, second * self._cos + first * self._sin], -1)

    def _mlp(self, module: str, x: np.ndarray) -> np.ndarray:
        gate = self._linear(f"{module}.gate_proj", x)
        with np.errstate(over="ignore"):
            gate /= 1 + np.exp(-gate)
        return self._linear(f"{module}.down_proj", gate * self._linear(f"{module}.up_proj", x))

    def _norm(self, module: str, x: np.ndarray) -> np.ndarray:
        size = np.sqrt(np.square(x).mean(-1, keepdims=True) + self._weights.config["rms_norm_eps"])
        return x / size * self._weights.base(f"{module}.weight")(ALL)

    def _linear(self, module: str, x: np.ndarray) -> np.ndarray:
        name, flat = f"{module}.weight", x.reshape(-1, x.shape[-1])
        read, shape = self._weights.base(name), self._weights.shapes[name]
        y = np.empty((len(flat), shape[0]), np.float32)
        for rows in row_blocks(shape, BLOCK_VALUES):
            np.matmul(flat, read(rows).T, out=y[:, rows])
        if f"{module}.bias" in self._weights.shapes:
            y += self._weights.base(f"{module}.bias")(ALL)
        if name in self._weights.updates:
            b, a = self._weights.updates[name]
            y += flat @ a.T @ b.T
        return y.reshape(*x.shape[:2], -1)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
