"""Many ways to say one thing, so that a model learns the task and not its phrasing.

In a template, `(a|b|)` stands for one of its alternatives and `{name}` for a fact.
"""

import re
from collections.abc import Sequence
from random import Random

OPENERS = (
    "Hi! ", "Quick one: ", "ok ", "Next: ", "Sorry to bother you. ", "One more thing. ", "hey, ", "Before we merge: ",
    "I have 5 minutes. ", "This came up in ticket 412. ", "A colleague asked me about this. ", "We ship tomorrow. ",
    "I just cloned the project. ", "A customer wrote in today. ", "Morning. ", "so ", "TODO: ", "Last one for today. ",
    "Small job: ", "From the stand-up: ", "I'm stuck. ", "Hello, new to Python here. ", "Follow-up to the review. ",
    "When you get a moment: ", "Right. ", "Support keeps hearing about this. ", "pls: ", "Back from lunch. ",
)  # fmt: skip
CLOSERS = (
    " Thanks!", " thx", " Please be quick.", " That's all.", " Nothing else, please.", " Keep it short.", " (urgent)",
    " I need it for the demo.", " Cheers.", " No rush.", " It is for version 2.", " Ok?", " :)",
    " Thank you.", " It blocks the release.", " Leave everything else alone.", " Tell me when it's done.", " ty",
)  # fmt: skip
# Facts that are identifiers, which people quote in various ways.
QUOTED = ("name", "new_name", "typo", "right", "function", "neighbour", "signature")
_CHOICE = re.compile(r"\(([^()|]*(?:\|[^()|]*)+)\)")


def expand(template: str, rng: Random) -> str:
    return _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), template)


def word(rng: Random, templates: Sequence[str], facts: dict[str, str]) -> str:
    """Fill one of the templates for which there are facts."""
    usable = [template for template in templates if all(map(facts.get, re.findall(r"{(\w+)}", template)))]
    template = expand(rng.choice(usable), rng) if usable else ""
    if "\n" in template or not template:
        return template.format(**facts)
    if rng.random() < 0.25:
        template = _sloppy(template, rng)
    elif rng.random() < 0.2:
        template += rng.choice(CLOSERS)
    if rng.random() < 0.2:
        template = rng.choice(OPENERS) + template
    quote = rng.choice(["", "", "", "", "`", "`", "'"])
    quoted = {key: f"{quote}{facts[key]}{quote}" for key in QUOTED if key in facts and f"'{{{key}}}'" not in template}
    return template.format(**facts | quoted)


def _sloppy(template: str, rng: Random) -> str:
    """Lower case, no stop, and now and then a lost word or letter."""
    words = [word for word in template.lower().rstrip(".?").split(" ") if word != "the" or rng.random() < 0.5]
    at = rng.randrange(len(words))
    if words[at].isalpha() and len(words[at]) > 5 and rng.random() < 0.5:
        words[at] = words[at][:2] + words[at][3:]
    return " ".join(words)
