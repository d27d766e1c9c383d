"""The size of a base model, known before its weights are downloaded."""

from dataclasses import dataclass, replace

from python_vibe.errors import UserError, require
from training.base_model import fetch
from training.recipe import Recipe


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    vocabulary: int
    tied: bool
    stored: str = "bfloat16"
    # Of a base stored in MLX's quantised form, which only MLX can load; and the model that it was made from.
    mlx_bits: int | None = None
    original: str | None = None

    @property
    def body(self) -> int:
        """Parameters in the layers' matrices."""
        return self.layers * self.hidden * (2 * self.hidden + 2 * self._kv_width + 3 * self.intermediate)

    @property
    def embeddings(self) -> int:
        return self.vocabulary * self.hidden * (1 if self.tied else 2)

    def lora(self, rank: int) -> int:
        return self.layers * rank * (9 * self.hidden + 2 * self._kv_width + 3 * self.intermediate)

    @property
    def _kv_width(self) -> int:
        return self.hidden * self.kv_heads // self.heads


_CODER_7B = "Qwen/Qwen2.5-Coder-7B-Instruct"
# The bundled recipes' bases, so that checking them needs no network.
KNOWN = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": Shape(30, 576, 1536, 9, 3, 49152, tied=True),
    "Qwen/Qwen2.5-Coder-0.5B-Instruct": Shape(24, 896, 4864, 14, 2, 151936, tied=True),
    _CODER_7B: Shape(28, 3584, 18944, 28, 4, 152064, tied=False),
}
KNOWN["mlx-community/Qwen2.5-Coder-7B-Instruct-4bit"] = replace(KNOWN[_CODER_7B], mlx_bits=4, original=_CODER_7B)


def shape_of(recipe: Recipe) -> Shape:
    if recipe.base_model in KNOWN:
        return KNOWN[recipe.base_model]
    require("train", "transformers")
    from transformers import AutoConfig

    folder = fetch(recipe.base_model, recipe.revision, weights=False)
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False).get_text_config()
        return Shape(
            config.num_hidden_layers,
            config.hidden_size,
            getattr(config, "intermediate_size", 4 * config.hidden_size),
            config.num_attention_heads,
            getattr(config, "num_key_value_heads", None) or config.num_attention_heads,
            config.vocab_size,
            tied=getattr(config, "tie_word_embeddings", False),
            stored=str(config.dtype).removeprefix("torch."),
            mlx_bits=getattr(config, "quantization", {}).get("bits"),
        )
    except (OSError, ValueError, AttributeError):
        raise UserError(
            f"{recipe.base_model} has no config.json of a language model that transformers knows. Check base_model."
        ) from None
