"""A GGUF file run in-process by llama.cpp, with our own decoding loop."""
