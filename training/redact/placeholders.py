"""What stands in for removed values. A placeholder is an identifier, so that code still parses."""

from collections import Counter

from python_vibe.secrets.scanner import compiled
from training.redact.recurrence import Known

_KINDS = {
    "email": "EMAIL",
    "ip-address": "IP",
    "phone": "PHONE",
    "card-number": "CARD",
    "author": "NAME",
    "term": "TERM",
    "pattern": "TERM",
}
PLACEHOLDER = r"REDACTED_([A-Z]{2,6})_(\d{1,9})"


class Placeholders(dict[Known, str]):
    """Numbered by first appearance, after those that the text already has. Accounts become user, user2 and so on."""

    def __init__(self, text: str) -> None:
        self._last: Counter[str] = Counter()
        self._by_identity: dict[str, str] = {}
        if "REDACTED_" in text:
            for kind, number in compiled(PLACEHOLDER).findall(text):
                self._last[kind] = max(self._last[kind], int(number))

    def __missing__(self, value: Known) -> str:
        if value.identity not in self._by_identity:
            self._by_identity[value.identity] = self._next(value.rule)
        self[value] = self._by_identity[value.identity]
        return self[value]

    def _next(self, rule: str) -> str:
        kind = "user" if rule == "user-name" else _KINDS.get(rule, "SECRET")
        self._last[kind] += 1
        number = self._last[kind]
        if kind == "user":
            return "user" if number == 1 else f"user{number}"
        return f"REDACTED_{kind}_{number}"
