"""Evaluation: held-out tasks, given to a model through the real runner and judged by their result."""
