from python_vibe.drafting import *  # noqa: F403
