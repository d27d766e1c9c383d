"""Other agents' calls as our actions, and their results as the runner would have worded them."""
