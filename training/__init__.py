"""The pipeline from agent sessions to a published model, one stage per command."""
