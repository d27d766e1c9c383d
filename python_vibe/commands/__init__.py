"""A module for each `python-vibe` command, with `main(args) -> int`, and the terminal that they share."""
