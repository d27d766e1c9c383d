"""The last look before an upload: secrets, paths of this machine and the user's name. It reports places only."""

import getpass
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from python_vibe.console import progress
from python_vibe.files import read_text
from python_vibe.secrets import find_secrets
from python_vibe.secrets.vendors import vendor_rules
from training.publish.bundle import Check
from training.publish.metadata import metadata_of
from training.publish.wheel import runner_files
from training.redact import Redactor, Rules
from training.redact.accounts import home_owners, is_ordinary, is_personal_account
from training.redact.fingerprints import read_fingerprints
from training.redact.streams import redact_stream

SHOWN = 8
_ABSOLUTE = re.compile(r"(?<![\w.:/<>})\]*-])(?:(?:file://|~)?/[\w.-]+/[\w.-]|[A-Za-z]:(?:\\\\|/|\\(?!n))\w)")
# Collecting judged each text without this label, and "user" before a word can make it look like a password.
_ROLES = b'{"role":"user",', b'{"role":"tool",'
# These files spell out how keys and passwords are written, so there only a vendor's token counts.
_RULE_FILES = "python_vibe/secrets/"


class Inspection:
    def __init__(self, allowed: Sequence[str], hub_ids: Sequence[str]) -> None:
        """A user's name may stand in one of `hub_ids`, where it names an account on the Hub."""
        self._places: dict[str, None] = {}
        self._files = 0
        self._allowed = [value for value in allowed if value]
        self._hub_ids = hub_ids
        self._accounts = _accounts() - {value.lower() for value in self._allowed}
        names = "|".join(map(re.escape, _telling(self._accounts))) or "(?!)"
        self._name = re.compile(rf"(?i)(?:(?<![^\W_])|(?<=\\[nt]))(?:{names})(?![^\W_])")

    def made(self, name: str, path: Path) -> None:
        """A file that the pipeline wrote, in which no absolute path has any business."""
        self._files += 1
        if path.suffix in (".gguf", ".safetensors"):
            for key, text in metadata_of(path).items():
                self._note(f"{name}, metadata {key}", [rule for rule, _ in self._findings(text)])
        else:
            text = read_text(path)
            for rule, at in self._findings(text):
                self._note(_line(name, text, at), [rule])

    def runner(self) -> None:
        """The source may have been edited. Its comments name example paths, so only the user's own home counts."""
        unmistakable = {rule.name for rule in vendor_rules()}
        for name, path in runner_files().items():
            self._files += 1
            text = self._without_allowed(read_text(path))
            for rule, start, _ in find_secrets(text):
                if rule in unmistakable or not name.startswith(_RULE_FILES):
                    self._note(_line(name, text, start), [rule])
            if self._accounts & {owner.lower() for owner in home_owners(text)}:
                self._note(name, ["local path"])

    def rows(self, path: Path) -> None:
        """Rows or traces, in which the redactor must find nothing more, nor a secret that other traces gave away."""
        self._files += 1
        redactor = Redactor(Rules(allow=tuple(self._allowed)), read_fingerprints())
        with path.open("rb") as file, progress(f"scanning {path.name}", path.stat().st_size) as advance:
            for number, line in enumerate(file, 1):
                parts = redact_stream(io.BytesIO(line.replace(*_ROLES)), redactor, str(path))
                rules = [place.rule for _, places in parts for place in places]
                named = self._name.search(self._without_allowed(line.decode()))
                self._note(f"{path}:{number}", rules + ["user-name"] * bool(named))
                advance(len(line))

    def check(self, advice: str) -> Check:
        if not self._places:
            return Check("privacy", "passed", f"no secret, local path or user name in {self._files} files")
        found = f"private data at {listed(list(self._places))}"
        return Check("privacy", "failed", f"{found}. {advice}, or pass --allow VALUE if a value is harmless")

    def _findings(self, text: str) -> Iterator[tuple[str, int]]:
        text = self._without_allowed(text)
        yield from ((finding.rule, finding.start) for finding in find_secrets(text))
        yield from (("local path", match.start()) for match in _ABSOLUTE.finditer(text))
        yield from (("user-name", match.start()) for match in self._name.finditer(_blanked(text, self._hub_ids)))

    def _without_allowed(self, text: str) -> str:
        return _blanked(text, self._allowed)

    def _note(self, place: str, rules: list[str]) -> None:
        self._places |= dict.fromkeys(f"{place} ({rule})" for rule in rules)


def listed(places: Sequence[str]) -> str:
    return ", ".join(places[:SHOWN]) + (f" and {len(places) - SHOWN} more" if len(places) > SHOWN else "")


def _blanked(text: str, values: Sequence[str]) -> str:
    """Of the same length, and made of a letter that no rule takes for a value."""
    for value in values:
        text = text.replace(value, "x" * len(value))
    return text


def _line(name: str, text: str, at: int) -> str:
    number = text.count("\n", 0, at) + 1
    return f"{name}:{number}"


def _accounts() -> set[str]:
    names = {Path.home().name}
    with suppress(OSError, KeyError):  # a container may run under a number with no account
        names.add(getpass.getuser())
    return {name.lower() for name in names if name and is_personal_account(name)}


def _telling(accounts: set[str]) -> list[str]:
    """A name that is also a common word, or one of ours such as `ollama`, gives its owner away only inside a path."""
    sources = [*runner_files().values(), *Path(__file__).parent.glob("*.py")] if accounts else []
    ours = {word for path in sources for word in re.findall(r"[^\W_]+", read_text(path).lower())}
    return [name for name in accounts if not is_ordinary(name) and name not in ours]
