"""Small functions that can be run: the material of the task kinds that execute code."""
