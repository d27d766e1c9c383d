"""Turning traces into train, valid and test rows."""
