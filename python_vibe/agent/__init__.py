"""The agent: ask the model, parse, guard, act, record."""
