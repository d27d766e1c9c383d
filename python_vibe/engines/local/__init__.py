"""Models run in-process. llama.cpp, transformers and MLX each supply logits to one decoding loop."""
