"""The ways of putting a task to a model. Each has `solve(case, engine, max_steps) -> Result`."""
