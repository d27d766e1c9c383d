"""What the runner and the pipeline must agree on. Nothing here imports the agent, the engines or the commands."""
