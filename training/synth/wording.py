"""Many ways to say one thing, so that a model learns the task and not its phrasing."""

from collections.abc import Sequence
from random import Random

OPENERS = (
    "Hi! ", "Quick one: ", "ok ", "Next: ", "Sorry to bother you. ", "One more thing. ", "hey, ", "Before we merge: ",
    "I have 5 minutes. ", "This came up in ticket 412. ", "A colleague asked me about this. ", "We ship tomorrow. ",
    "I just cloned the project. ", "Follow-up from yesterday's meeting: ", "A customer wrote in today. ",
)  # fmt: skip
CLOSERS = (
    " Thanks!", " thx", " Please be quick.", " That's all.", " Nothing else, please.", " Keep it short.", " (urgent)",
    " I need it for the demo.", " Cheers.", " No rush.", " It is for version 2.",
)  # fmt: skip


def word(rng: Random, templates: Sequence[str], *, names: Sequence[str], **facts: str) -> str:
    """Fill one template. The facts listed in `names` are identifiers, which people quote in various ways."""
    quote = rng.choice(["", "", "", "", "`", "`", "'"])
    template = rng.choice(templates)
    if "\n" in template:
        return template.format(**facts)
    if rng.random() < 0.25:
        template = template.lower().rstrip(".?")
    elif rng.random() < 0.25:
        template += rng.choice(CLOSERS)
    if rng.random() < 0.25:
        template = rng.choice(OPENERS) + template
    for name in names:
        if f"'{{{name}}}'" not in template:
            facts[name] = f"{quote}{facts[name]}{quote}"
    return template.format(**facts)
