"""Training a LoRA adapter from a recipe and a dataset."""
