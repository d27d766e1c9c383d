"""Export: an adapter merged into its base, as a GGUF file with a Modelfile."""
