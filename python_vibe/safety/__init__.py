"""What stands between a model's output and the user's machine."""
